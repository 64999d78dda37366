/** Internal: starting and stopping Weft in the driver and in each executor. */
package io.weft.spark.plugin;

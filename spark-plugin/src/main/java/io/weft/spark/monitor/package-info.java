/** Internal: shows the driver's statistics in Spark's UI, metrics, event log and log. */
package io.weft.spark.monitor;

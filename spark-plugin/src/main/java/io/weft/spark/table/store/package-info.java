/** Internal: what the driver and the executors keep of shared tables. */
package io.weft.spark.table.store;

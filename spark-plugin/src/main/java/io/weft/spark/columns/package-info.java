/**
 * Turns SQL's rows into Arrow columns and back, and cuts columns into a batch for each partition.
 */
package io.weft.spark.columns;

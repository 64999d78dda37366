/** SQL's exchanges: which carry rows and which Arrow batches, and how data reaches the writer. */
package io.weft.spark.operators.exchange;

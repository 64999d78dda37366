/** Runs pandas and Arrow functions on Spark's runner and worker, with Weft's conversions. */
package io.weft.spark.operators.python;

/** Weft's merge join and hash join, and the rules that put them in place of Spark's merge join. */
package io.weft.spark.operators.join;

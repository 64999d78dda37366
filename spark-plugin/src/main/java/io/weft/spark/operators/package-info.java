/** The SQL operators that Weft runs in place of Spark's, and the rules that choose them. */
@NullMarked
package io.weft.spark.operators;

import org.jspecify.annotations.NullMarked;

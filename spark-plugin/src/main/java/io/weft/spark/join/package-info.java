/** The shuffled hash join, and the rules that put it in place of a merge join. */
package io.weft.spark.join;

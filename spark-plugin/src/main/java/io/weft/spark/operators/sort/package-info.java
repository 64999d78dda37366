/** Sorting by several columns, for the rows that enter and leave an exchange. */
package io.weft.spark.operators.sort;

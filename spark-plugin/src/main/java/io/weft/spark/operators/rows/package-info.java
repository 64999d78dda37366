/** Rows that a join or a sort holds, in memory or in files, and the account of that memory. */
package io.weft.spark.operators.rows;

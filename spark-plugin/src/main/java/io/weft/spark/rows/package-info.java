/** Rows that a join or a sort holds in the JVM, and the account of their memory. */
package io.weft.spark.rows;

/** Internal: turning a DataFrame into a shared table, and reading one. */
package io.weft.spark.share.table;

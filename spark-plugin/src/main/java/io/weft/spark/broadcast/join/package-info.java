/** Internal: join tables that are probed where they lie. */
package io.weft.spark.broadcast.join;

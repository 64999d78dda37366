/** Internal: where a broadcast's bytes are, and how a process gets at them. */
package io.weft.spark.broadcast.store;

/** Internal: the map output that a process owns, in its heap or in its spill files. */
package io.weft.spark.shuffle.store;

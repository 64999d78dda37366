/** Internal: the map side, from records to frames. */
package io.weft.spark.shuffle.write;

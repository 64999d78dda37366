/** Internal: the reduce side, from frames to records. */
package io.weft.spark.shuffle.read;

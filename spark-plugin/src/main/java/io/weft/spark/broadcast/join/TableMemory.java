package io.weft.spark.broadcast.join;

import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Where a join table's bytes lie in this process, named as Spark's rows name memory.
 *
 * @param base the array that holds them, or null if {@code offset} is an address
 * @param keeper keeps that address from being reused while this is reachable
 */
public record TableMemory(@Nullable Object base, long offset, Object keeper) {
  public static TableMemory of(long[] words) {
    return new TableMemory(words, Platform.LONG_ARRAY_OFFSET, words);
  }
}

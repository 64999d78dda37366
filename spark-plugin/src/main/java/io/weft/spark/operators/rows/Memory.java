package io.weft.spark.operators.rows;

import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** Reads and clears a table's words. */
public final class Memory {
  private Memory() {}

  /** The JIT compiler fences every read whose base it cannot prove to be null or an array. */
  public static long getLong(@Nullable Object base, long offset) {
    return base == null ? Platform.getLong(null, offset) : Platform.getLong((long[]) base, offset);
  }

  public static void clear(@Nullable Object base, long offset, long length) {
    for (long word = offset; word < offset + length; word += Long.BYTES) {
      Platform.putLong(base, word, 0);
    }
  }
}

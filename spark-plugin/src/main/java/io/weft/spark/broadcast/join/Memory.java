package io.weft.spark.broadcast.join;

import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** Reads a table's words. */
final class Memory {
  private Memory() {}

  /** The JIT compiler fences every read whose base it cannot prove to be null or an array. */
  static long getLong(@Nullable Object base, long offset) {
    return base == null ? Platform.getLong(null, offset) : Platform.getLong((long[]) base, offset);
  }
}

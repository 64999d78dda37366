package io.weft.spark.shuffle.read;

import java.util.Arrays;

/** Buffers for a row or a batch that is longer than a frame. */
final class LongRecords {
  private static final int FIRST_LENGTH = 1 << 20;
  private static final long GROWTH = 4;

  private LongRecords() {}

  /**
   * {@code bytes}, or a longer copy with room for {@code needed} of the record's {@code length}. It
   * grows only as the record arrives, so that a damaged length cannot exhaust the JVM's heap.
   */
  static byte[] withRoom(byte[] bytes, int needed, int length) {
    return bytes.length >= needed
        ? bytes
        : Arrays.copyOf(bytes, (int) Math.min(length, Math.max(FIRST_LENGTH, GROWTH * needed)));
  }
}

package io.weft.spark.shuffle.read;

import java.util.List;

/** Ranges that are still to be read, the first of them after so many frames, or bytes. */
record Rest(List<Wanted> wanted, int skippedFrames, long skippedBytes) {
  static Rest allOf(List<Wanted> wanted) {
    return new Rest(wanted, 0, 0);
  }
}

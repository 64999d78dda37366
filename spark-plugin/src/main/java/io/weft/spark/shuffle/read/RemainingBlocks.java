package io.weft.spark.shuffle.read;

import java.util.List;

/** Ranges that are still to be read, the first of them after so many frames, or bytes. */
record RemainingBlocks(List<BlockRequest> wanted, int skippedFrames, long skippedBytes) {
  static RemainingBlocks allOf(List<BlockRequest> wanted) {
    return new RemainingBlocks(wanted, 0, 0);
  }
}

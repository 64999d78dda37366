package io.weft.spark.shuffle.read;

import io.weft.spark.shuffle.format.Frame;

/** Frames in the order that a task reads them. */
interface FrameSource {
  /** Fills {@code into} with at least one byte, or returns false at the end. */
  boolean next(Frame into);

  /** Whether the last frame began a block range, and with it a serialization stream. */
  boolean beganRange();
}

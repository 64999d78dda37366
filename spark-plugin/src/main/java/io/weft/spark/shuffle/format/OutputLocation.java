package io.weft.spark.shuffle.format;

/** All that a reader needs to get a map output with no further help from its owner. */
public sealed interface OutputLocation permits HeapLocation, FileLocation {
  FrameIndex.Place index();
}

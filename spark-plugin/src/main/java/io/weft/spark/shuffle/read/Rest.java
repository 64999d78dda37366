package io.weft.spark.shuffle.read;

import java.util.List;

/** Ranges that are still to be read, the first of them after {@code skippedFrames} frames. */
record Rest(List<Wanted> wanted, int skippedFrames) {}

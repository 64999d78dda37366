package io.weft.spark.shuffle.store;

/** Bytes of a finished shuffle that moved from the heap to disk. */
public record Spill(int shuffleId, long bytes) {}

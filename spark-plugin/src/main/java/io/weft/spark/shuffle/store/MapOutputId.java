package io.weft.spark.shuffle.store;

/** The output of one attempt of a map task. */
public record MapOutputId(int shuffleId, long mapId, int partitions) {}

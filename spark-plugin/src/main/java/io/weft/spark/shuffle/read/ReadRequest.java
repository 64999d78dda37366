package io.weft.spark.shuffle.read;

/** The map indexes and partitions that a task reads. Both ranges are half-open. */
public record ReadRequest(
    int startMapIndex, int endMapIndex, int startPartition, int endPartition) {}

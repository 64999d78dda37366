package io.weft.spark.shuffle.format;

/** Marks a serializer whose records are Arrow batches, so that the report can count them. */
public interface ArrowRecords {}

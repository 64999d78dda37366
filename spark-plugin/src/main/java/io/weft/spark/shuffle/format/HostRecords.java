package io.weft.spark.shuffle.format;

/** Marks a serializer whose records must not take up device memory. */
public interface HostRecords {}

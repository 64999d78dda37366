package io.weft.spark.broadcast.store;

/** How tasks read a broadcast, which decides whether it may lie on a device. */
public enum Reading {
  /** Into the JVM's heap, once in each process. */
  COPIED,
  /** By the CPU where it lies, so that must be host memory. */
  IN_PLACE
}

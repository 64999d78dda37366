package io.weft.fabric.heap;

/** A rank's two heaps. */
public enum Tier {
  HOST,
  DEVICE
}

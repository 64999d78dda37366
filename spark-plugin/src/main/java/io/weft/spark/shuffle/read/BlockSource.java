package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Peer;
import io.weft.spark.shuffle.format.Frame;

/** A stretch of a task's input that comes from one owner by one path. */
interface BlockSource {
  /** A source that needs no help from its owner, and can say where it failed. */
  interface Direct extends BlockSource {
    Peer owner();

    RemainingBlocks rest();
  }

  /** Returns false at the end. */
  boolean next(Frame into);

  /** What the last frame belonged to, or what was being read when {@link #next} threw. */
  BlockRequest current();

  /** The report's name for the way that the last frame came. */
  String path();

  /** Whether the last frame crossed a socket. */
  boolean isRemote();

  /** Whether {@link #prefetch} takes up one of the task's replies in flight. */
  default boolean prefetches() {
    return false;
  }

  /** Asks for frames unless that is under way, so that it overlaps with the task's work. */
  default void prefetch() {}

  /** Lets go of what a source that is not read to its end still has open. For any thread. */
  default void close() {}
}

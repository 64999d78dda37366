package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Peer;
import io.weft.spark.shuffle.format.Frame;

/** A stretch of a task's input that comes from one owner by one path. */
interface BlockSource {
  /** A source of frames in a heap, which can say where it failed. */
  interface FromHeap extends BlockSource {
    Peer owner();

    RemainingBlocks rest();

    /** Whether the last frame crossed a socket. */
    boolean isRemote();
  }

  /** Returns false at the end. */
  boolean next(Frame into);

  /** What the last frame belonged to, or what was being read when {@link #next} threw. */
  BlockRequest current();

  /** The report's name for the way that the last frame came. */
  String path();

  /** How much it may have asked for and not yet given, once {@link #prefetch} is called. */
  default long bytesInFlight() {
    return 0;
  }

  /** Asks for frames unless that is under way, so that it overlaps with the task's work. */
  default void prefetch() {}

  /** Lets go of what a source that is not read to its end still has open. For any thread. */
  default void close() {}
}

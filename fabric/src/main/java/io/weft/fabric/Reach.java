package io.weft.fabric;

import java.util.Set;

/** How one member of a team reaches another. */
public interface Reach {
  /** What a route may offer beyond put, get, signals and atomics, which work on every route. */
  enum Capability {
    /** Puts and gets on allocated buffers complete without the other process's help. */
    ONE_SIDED_COPIES,
    /** So do atomic operations and signals. */
    ONE_SIDED_ATOMICS,
    /** {@link SymmetricBuffer#directView} gives the member's copy of an allocated buffer. */
    DIRECT_VIEW
  }

  /** The transport's name, as in the settings. */
  String transport();

  /** What this route offers. */
  Set<Capability> capabilities();
}

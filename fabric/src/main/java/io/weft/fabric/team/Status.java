package io.weft.fabric.team;

/**
 * Where a member stands. It publishes this as one word, so that peers never see half a change.
 *
 * @param finished how many collectives it has finished
 * @param gone whether its process has died or stopped answering; the observer's to add
 */
record Status(long finished, boolean inCollective, boolean gaveUp, boolean closed, boolean gone) {
  static final Status JOINED = of(0, false);

  private static final int IN_COLLECTIVE = 1;
  private static final int GAVE_UP = 2;
  private static final int CLOSED = 4;
  private static final int FLAG_BITS = 3;

  static long word(long finished, boolean inCollective, boolean gaveUp, boolean closed) {
    return finished << FLAG_BITS
        | (inCollective ? IN_COLLECTIVE : 0)
        | (gaveUp ? GAVE_UP : 0)
        | (closed ? CLOSED : 0);
  }

  static Status of(long word, boolean gone) {
    return new Status(
        word >>> FLAG_BITS,
        (word & IN_COLLECTIVE) != 0,
        (word & GAVE_UP) != 0,
        (word & CLOSED) != 0,
        gone);
  }

  Status nowGone() {
    return new Status(finished, inCollective, gaveUp, closed, true);
  }

  boolean hasLeft() {
    return closed || gone;
  }

  boolean hasDied() {
    return gone && !closed;
  }

  boolean hasReached(long epoch) {
    return finished + (inCollective ? 1 : 0) >= epoch;
  }

  /** Whether it will never send the signals of collective {@code epoch}. */
  boolean blocks(long epoch) {
    return (hasLeft() || gaveUp) && finished < epoch;
  }
}

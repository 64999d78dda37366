package io.weft.fabric;

import java.time.Duration;

/**
 * The requests of one kind that a member has made.
 *
 * @param count how many have succeeded
 * @param bytes how much they moved
 * @param total the sum of their times, from issue to completion
 */
public record Timing(long count, long bytes, Duration total) {
  /** Kinds of request. */
  public enum Kind {
    PUT,
    GET,
    /** Atomic operations and signals. */
    ATOMIC,
    /** {@link TransferStream#copy}. */
    COPY,
    /** {@link SymmetricBuffer#waitUntil}. */
    WAIT,
    /** {@link Team#barrier} and {@link Team#sync}. */
    BARRIER,
    /** {@link Team#allGather} and {@link Team#broadcast}. */
    GATHER,
    /** {@link Team#allocate} and {@link Team#register}. */
    ALLOCATE
  }
}

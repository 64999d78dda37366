package io.weft.fabric.team;

/**
 * A member's control region. Only its own member waits on it, so waiting costs no traffic.
 *
 * <pre>
 *     0  +-------------------------------------------+
 *        | status word; see Status                   |
 *    64  +-------------------------------------------+
 *        | user context: version, length, bytes      |
 *  4096  +-------------------------------------------+
 *        | arrival signals, a cache line each:       |
 *        | 2 parities by 32 rounds, written by peers |
 *  8192  +-------------------------------------------+
 *        | outbox of even collectives                |
 *        +-------------------------------------------+
 *        | outbox of odd collectives                 |
 *        +-------------------------------------------+
 * </pre>
 *
 * Two of each suffice: a member can begin collective n + 2 only after all have finished n.
 */
final class ControlLayout {
  static final int STATUS = 0;
  static final int USER_CONTEXT_VERSION = 64;
  static final int USER_CONTEXT = USER_CONTEXT_VERSION + Long.BYTES;
  static final int OUTBOX_SIZE = 60 << 10;

  private static final int LINE = 64;
  private static final int SIGNALS = 4096;
  private static final int OUTBOXES = SIGNALS + 2 * Integer.SIZE * LINE;

  static final int SIZE = OUTBOXES + 2 * OUTBOX_SIZE;

  private ControlLayout() {}

  static long signal(long epoch, int round) {
    return SIGNALS + ((epoch & 1) * Integer.SIZE + round) * LINE;
  }

  static long outbox(long epoch) {
    return OUTBOXES + (epoch & 1) * OUTBOX_SIZE;
  }
}

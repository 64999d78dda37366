package io.weft.fabric.heap;

/** The heap cannot supply a block now. Callers are expected to free or spill, never to wait. */
public final class HeapFullException extends Exception {
  private static final long serialVersionUID = 1L;

  /** What stopped the heap from growing. */
  public enum Limit {
    /** The budget's own limit. */
    BUDGET,
    /** The host or container is short of memory. */
    HEADROOM,
    /** The source refused, as a full tmpfs does. */
    SOURCE
  }

  private final Limit limit;
  private final String reason;

  HeapFullException(Limit limit, String reason) {
    super(reason, null, /* enableSuppression= */ false, /* writableStackTrace= */ false);
    this.limit = limit;
    this.reason = reason;
  }

  public Limit limit() {
    return limit;
  }

  public String reason() {
    return reason;
  }
}

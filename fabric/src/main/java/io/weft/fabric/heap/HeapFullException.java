package io.weft.fabric.heap;

import io.weft.fabric.memory.Sizes;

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
  private final String remedy;

  HeapFullException(Limit limit, String reason, String remedy) {
    super(reason, null, /* enableSuppression= */ false, /* writableStackTrace= */ false);
    this.limit = limit;
    this.reason = reason;
    this.remedy = remedy;
  }

  public Limit limit() {
    return limit;
  }

  /** Completes the sentence "To change that, ...". */
  public String remedy() {
    return remedy;
  }

  /** For a user who asked for {@code bytes} and cannot spill. */
  public String explain(long bytes) {
    return "Weft cannot allocate %s: %s. Release what is no longer needed, or %s."
        .formatted(Sizes.format(bytes), reason, remedy);
  }

  public String reason() {
    return reason;
  }
}

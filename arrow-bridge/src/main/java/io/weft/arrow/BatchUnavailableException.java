package io.weft.arrow;

import io.weft.fabric.FabricException;
import org.jspecify.annotations.Nullable;

/** A shared batch or table can no longer be opened. */
public final class BatchUnavailableException extends FabricException {
  private static final long serialVersionUID = 1L;

  /** Why not. */
  public enum Reason {
    /** A job released it, or the task attempt that shared it failed. */
    RELEASED,
    /** The process that held it has ended or cannot be reached. */
    LOST
  }

  private final Reason reason;

  /** An exception whose message should say the same as {@code reason}. */
  public BatchUnavailableException(Reason reason, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.reason = reason;
  }

  /** Whether it was released or lost. */
  public Reason reason() {
    return reason;
  }
}

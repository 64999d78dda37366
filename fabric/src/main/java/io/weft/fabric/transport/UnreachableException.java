package io.weft.fabric.transport;

import org.jspecify.annotations.Nullable;

/** A transport cannot work in this process, or between it and one peer. */
public final class UnreachableException extends Exception {
  private static final long serialVersionUID = 1L;

  private final String reason;

  public UnreachableException(String reason) {
    this(reason, null);
  }

  public UnreachableException(String reason, @Nullable Throwable cause) {
    super(reason, cause);
    this.reason = reason;
  }

  public String reason() {
    return reason;
  }
}

package io.weft.fabric;

import org.jspecify.annotations.Nullable;

/** An operation on the fabric failed. The message names the cause. */
public class FabricException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public FabricException(String message) {
    super(message);
  }

  public FabricException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}

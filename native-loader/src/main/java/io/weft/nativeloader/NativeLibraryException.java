package io.weft.nativeloader;

import org.jspecify.annotations.Nullable;

/** A native library is missing, cannot be loaded, or lacks a symbol. */
public final class NativeLibraryException extends Exception {
  private static final long serialVersionUID = 1L;

  public NativeLibraryException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}

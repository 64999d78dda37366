package io.weft.nativeloader;

import java.util.function.IntFunction;

/** A native call reported failure. The message names the call and explains the code. */
public final class NativeCallException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final int code;

  public NativeCallException(String call, int code, String meaning) {
    super(call + " failed: " + meaning + " (code " + code + ")");
    this.code = code;
  }

  /** Throws unless {@code status} is zero, for libraries whose calls return a status code. */
  public static void checkStatus(String call, int status, IntFunction<String> meaning) {
    if (status != 0) {
      throw new NativeCallException(call, status, meaning.apply(status));
    }
  }

  /** The {@code errno} or the library's own status. */
  public int code() {
    return code;
  }
}

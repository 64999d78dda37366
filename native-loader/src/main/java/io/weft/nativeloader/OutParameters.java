package io.weft.nativeloader;

import com.sun.jna.Native;
import java.util.OptionalLong;
import java.util.function.IntFunction;
import java.util.function.ToIntFunction;

/** Calls that return a status, zero for success, and hand their result back through a pointer. */
public final class OutParameters {
  private static final int LONGEST_TEXT = 256;

  private final IntFunction<String> meaning;

  /** {@code meaning} explains a status. */
  public OutParameters(IntFunction<String> meaning) {
    this.meaning = meaning;
  }

  /** Up to the first zero. */
  public static String text(byte[] bytes) {
    return Native.toString(bytes);
  }

  public void check(String name, int status) {
    NativeCallException.checkStatus(name, status, meaning);
  }

  public int anInt(String name, ToIntFunction<int[]> call) {
    int[] result = {0};
    check(name, call.applyAsInt(result));
    return result[0];
  }

  public long aLong(String name, ToIntFunction<long[]> call) {
    long[] result = {0};
    check(name, call.applyAsInt(result));
    return result[0];
  }

  /** Empty if the call returns {@code expectedStatus}. */
  public OptionalLong aLongUnless(int expectedStatus, String name, ToIntFunction<long[]> call) {
    long[] result = {0};
    int status = call.applyAsInt(result);
    if (status == expectedStatus) {
      return OptionalLong.empty();
    }
    check(name, status);
    return OptionalLong.of(result[0]);
  }

  /** With room for a short text. */
  public byte[] bytes(String name, ToIntFunction<byte[]> call) {
    return bytes(name, LONGEST_TEXT, call);
  }

  public byte[] bytes(String name, int length, ToIntFunction<byte[]> call) {
    byte[] result = new byte[length];
    check(name, call.applyAsInt(result));
    return result;
  }
}

package io.weft.fabric.testing;

import java.util.Random;

/** Test data. */
public final class Bytes {
  private Bytes() {}

  public static byte[] random(long seed, int length) {
    byte[] bytes = new byte[length];
    new Random(seed).nextBytes(bytes);
    return bytes;
  }
}

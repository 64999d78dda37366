package io.weft.fabric.testing;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import java.util.function.Consumer;

/** Feeds a parser damaged copies of a valid message. */
public final class Damage {
  private static final int[] AWKWARD = {
    0, -1, 1, Integer.MAX_VALUE, Integer.MIN_VALUE, 1 << 30, 1 << 24
  };
  private static final long MOST_ALLOCATED = 4 << 20;

  private Damage() {}

  public static byte[] flipBit(byte[] valid, int bit) {
    byte[] bytes = valid.clone();
    bytes[bit / 8] ^= (byte) (1 << bit % 8);
    return bytes;
  }

  /** The parser may accept a copy or throw an exception, but no error, and it allocates little. */
  public static void assertWithstood(byte[] valid, long seed, Consumer<byte[]> parser) {
    parser.accept(valid);
    var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    Random random = new Random(seed);
    int refused = 0;
    for (int round = 0; round < 200; round++) {
      byte[] bytes = damage(valid, random);
      long before = threads.getCurrentThreadAllocatedBytes();
      try {
        parser.accept(bytes);
      } catch (RuntimeException e) {
        refused++;
      }
      assertThat(threads.getCurrentThreadAllocatedBytes() - before)
          .as(() -> "bytes allocated for " + HexFormat.of().formatHex(bytes))
          .isLessThan(MOST_ALLOCATED);
    }
    assertThat(refused).isPositive();
  }

  private static byte[] damage(byte[] valid, Random random) {
    byte[] bytes = valid.clone();
    for (int left = 1 + random.nextInt(3); left > 0 && bytes.length > Integer.BYTES; left--) {
      switch (random.nextInt(4)) {
        case 0 -> bytes = flipBit(bytes, random.nextInt(8 * bytes.length));
        case 1 -> bytes = Arrays.copyOf(bytes, random.nextInt(bytes.length + 8));
        default ->
            ByteBuffer.wrap(bytes)
                .order(random.nextBoolean() ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN)
                .putInt(random.nextInt(bytes.length - 3), AWKWARD[random.nextInt(AWKWARD.length)]);
      }
    }
    return bytes;
  }
}

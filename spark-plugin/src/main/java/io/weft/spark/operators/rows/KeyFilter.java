package io.weft.spark.operators.rows;

import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * A Bloom filter in which each key sets three bits of one word. It fits the cache when a table of
 * the keys does not, and in many joins most probes find nothing.
 */
public final class KeyFilter {
  /** At most half of the slots are used, so each key has at least eight bits. */
  private static final int SLOTS_PER_WORD = 16;

  private static final long SPREAD = 0x9E3779B97F4A7C15L;

  private KeyFilter() {}

  /** In bytes, for a power of two of slots. */
  public static long length(long slots) {
    return Math.max(1, slots / SLOTS_PER_WORD) * Long.BYTES;
  }

  public static long hash(long key) {
    long hash = (key ^ (key >>> Integer.SIZE)) * SPREAD;
    return (hash ^ (hash >>> Integer.SIZE)) * SPREAD;
  }

  public static void add(@Nullable Object base, long filter, long length, long hash) {
    long word = filter + wordOf(hash, length);
    Platform.putLong(base, word, Memory.getLong(base, word) | bitsOf(hash));
  }

  public static boolean mayHave(@Nullable Object base, long filter, long length, long hash) {
    return (~Memory.getLong(base, filter + wordOf(hash, length)) & bitsOf(hash)) == 0;
  }

  /** From the high bits, since a product's low ones are poorly mixed. */
  private static long wordOf(long hash, long length) {
    return (hash >>> 37) & (length - Long.BYTES);
  }

  private static long bitsOf(long hash) {
    return (1L << (hash >>> 22)) | (1L << (hash >>> 28)) | (1L << (hash >>> 34));
  }
}

package io.weft.fabric.heap;

/** The arithmetic of a heap's default size. */
public final class HeapSizing {
  /** For the JVM's own code, stacks and network buffers. */
  private static final long LEAST_RESERVE = 384L << 20;

  private HeapSizing() {}

  /** What a JVM may come to use with this maximum heap. */
  public static long jvmBytes(long maxHeap) {
    return maxHeap + Math.max(LEAST_RESERVE, maxHeap / 10);
  }

  /**
   * Half of what a process's share of the host leaves. The other half stays with the page cache,
   * Python workers and whatever else the memory was meant for.
   *
   * @param hostShare from 0 to 1
   */
  public static long defaultLimit(long hostBytes, double hostShare, long promisedBytes) {
    return Math.max(0, (long) (hostBytes * hostShare) - promisedBytes) / 2;
  }
}

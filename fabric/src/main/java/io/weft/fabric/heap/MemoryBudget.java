package io.weft.fabric.heap;

/** How much a rank may commit. */
public interface MemoryBudget {
  /** The most that all regions together may hold. */
  long limit();

  /**
   * How many more bytes the host and the container can spare right now. Asked before each region.
   */
  long headroom();

  /** How many bytes the host or the container wants back right now. */
  default long shortfall() {
    return 0;
  }

  /** What a user can do about reaching {@code limit}. */
  default String remedy(HeapFullException.Limit limit) {
    return "give the heap more memory";
  }

  /** What a user can do about a full device. */
  default String deviceRemedy(HeapFullException.Limit limit) {
    return "give the device heap more memory";
  }

  /** A budget that heeds nothing but its limit. */
  static MemoryBudget fixed(long limit) {
    return new MemoryBudget() {
      @Override
      public long limit() {
        return limit;
      }

      @Override
      public long headroom() {
        return Long.MAX_VALUE;
      }
    };
  }
}

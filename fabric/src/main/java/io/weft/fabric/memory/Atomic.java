package io.weft.fabric.memory;

/**
 * An indivisible operation on an aligned, little-endian word. Each yields the word's earlier value.
 *
 * @param operand what is stored or added
 * @param expected what a compare-and-swap must find
 */
public record Atomic(Kind kind, long operand, long expected) {
  public static final Atomic READ = new Atomic(Kind.READ, 0, 0);

  /** The ordinals are sent between processes. */
  public enum Kind {
    READ,
    SWAP,
    ADD,
    COMPARE_AND_SWAP
  }

  public static Atomic swap(long value) {
    return new Atomic(Kind.SWAP, value, 0);
  }

  public static Atomic add(long delta) {
    return new Atomic(Kind.ADD, delta, 0);
  }

  public static Atomic compareAndSwap(long expected, long value) {
    return new Atomic(Kind.COMPARE_AND_SWAP, value, expected);
  }
}

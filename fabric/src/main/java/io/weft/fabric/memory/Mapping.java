package io.weft.fabric.memory;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;

/**
 * Part of a region, mapped for one user. Closing lets go of the region but leaves zeros at the
 * addresses, so no access can fault, and none has to count itself in and out as a {@link Window}'s
 * do. Callers that care check afterwards that they had not closed it.
 */
@SuppressWarnings("ReachabilityFenceUsage") // an access that throws has touched nothing
public final class Mapping implements AutoCloseable {
  /** Where writes go, and when the addresses may be given to another mapping. */
  public enum Mode {
    /** Writes reach the region. The addresses are its own until it has been garbage collected. */
    SHARED,
    /** Writes stay in the mapping. The addresses are its own until it is closed. */
    PRIVATE,
    /**
     * As private, until it has been garbage collected: for readers that follow offsets unchecked.
     */
    PRIVATE_UNTIL_COLLECTED
  }

  /** What to map. */
  public record Request(long offset, long length, Mode mode) {
    public boolean shared() {
      return mode == Mode.SHARED;
    }
  }

  private final long address;
  private final long size;
  private final Runnable detach;
  private volatile boolean viewed;
  private volatile boolean leftToCollector;

  /** {@code detach} may be run more than once. */
  public Mapping(long address, long size, Runnable detach) {
    this.address = address;
    this.size = size;
    this.detach = detach;
  }

  public long address() {
    return address;
  }

  public long getLong(long offset) {
    long value = RawMemory.readLong(at(offset, Long.BYTES));
    Reference.reachabilityFence(this);
    return value;
  }

  public void putLong(long offset, long value) {
    RawMemory.writeLong(at(offset, Long.BYTES), value);
    Reference.reachabilityFence(this);
  }

  public int getInt(long offset) {
    int value = RawMemory.readInt(at(offset, Integer.BYTES));
    Reference.reachabilityFence(this);
    return value;
  }

  public void putInt(long offset, int value) {
    RawMemory.writeInt(at(offset, Integer.BYTES), value);
    Reference.reachabilityFence(this);
  }

  public void get(long offset, ByteBuffer target) {
    RawMemory.read(at(offset, target.remaining()), target);
    Reference.reachabilityFence(this);
  }

  public void put(long offset, ByteBuffer source) {
    RawMemory.write(at(offset, source.remaining()), source);
    Reference.reachabilityFence(this);
  }

  /** Returns the word as it was before. */
  public long apply(long offset, Atomic atomic) {
    long before = RawMemory.apply(at(offset, Long.BYTES), atomic);
    Reference.reachabilityFence(this);
    return before;
  }

  /** A little-endian buffer on the mapped bytes. */
  public ByteBuffer view(long offset, int length) {
    viewed = true;
    return RawMemory.wrap(at(offset, length), length, this);
  }

  /** For a shared mapping: if it has given out a view, closing leaves that on the region. */
  public void outliveCloseIfViewed() {
    if (viewed && !leftToCollector) {
      leftToCollector = true;
      Leftovers.add(this, size);
    }
  }

  @Override
  public void close() {
    if (!leftToCollector) {
      detach.run();
    }
  }

  private long at(long offset, int length) {
    if ((offset | length) < 0 || offset > size - length) {
      throw new IndexOutOfBoundsException(
          length + " bytes at offset " + offset + " do not lie within " + size);
    }
    return address + offset;
  }
}

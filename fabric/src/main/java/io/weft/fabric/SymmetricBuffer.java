package io.weft.fabric;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongPredicate;

/**
 * Memory of one size on every member of a {@link Team}, whose rules of ordering apply. An access
 * names the member whose copy it means, which may be this one, and a byte offset. Values are
 * little-endian. Thread-safe.
 *
 * <p>A {@link ByteBuffer} stands for its remaining bytes, and its position never moves. Every
 * method throws {@link IndexOutOfBoundsException} for a member or range outside the buffer, {@link
 * IllegalStateException} after {@link #close}, and {@link TeamException} if the member does not
 * answer. A mapped copy stays accessible after its member's death; collectives report that.
 */
public interface SymmetricBuffer extends AutoCloseable {
  /** The bytes in each copy. */
  long size();

  /** This same buffer, with its non-blocking operations belonging to {@code context}. */
  SymmetricBuffer on(TeamContext context);

  /** Copies {@code source} into the member's copy. */
  void put(int member, long offset, ByteBuffer source);

  /** Puts {@code count} elements, starting with {@code source[from]}. */
  void put(int member, long offset, byte[] source, int from, int count);

  /** Puts {@code count} elements, starting with {@code source[from]}. */
  void put(int member, long offset, int[] source, int from, int count);

  /** Puts {@code count} elements, starting with {@code source[from]}. */
  void put(int member, long offset, long[] source, int from, int count);

  /** Puts {@code count} elements, starting with {@code source[from]}. */
  void put(int member, long offset, float[] source, int from, int count);

  /** Puts {@code count} elements, starting with {@code source[from]}. */
  void put(int member, long offset, double[] source, int from, int count);

  /** Fills {@code target} from the member's copy. */
  void get(int member, long offset, ByteBuffer target);

  /** Gets {@code count} elements, starting with {@code target[from]}. */
  void get(int member, long offset, byte[] target, int from, int count);

  /** Gets {@code count} elements, starting with {@code target[from]}. */
  void get(int member, long offset, int[] target, int from, int count);

  /** Gets {@code count} elements, starting with {@code target[from]}. */
  void get(int member, long offset, long[] target, int from, int count);

  /** Gets {@code count} elements, starting with {@code target[from]}. */
  void get(int member, long offset, float[] target, int from, int count);

  /** Gets {@code count} elements, starting with {@code target[from]}. */
  void get(int member, long offset, double[] target, int from, int count);

  /** Starts a put. {@code source} must be left alone until it is complete, even if cancelled. */
  CompletableFuture<Void> putAsync(int member, long offset, ByteBuffer source);

  /** Starts a get. {@code target} must be left alone until it is complete, even if cancelled. */
  CompletableFuture<Void> getAsync(int member, long offset, ByteBuffer target);

  /**
   * Puts all of {@code source}: device to device if the member's copy is on a device that this one
   * reaches, and otherwise through the host.
   */
  default void putFromDevice(int member, long offset, DeviceBuffer source) {
    throw new UnsupportedOperationException();
  }

  /** Fills all of {@code target}, by the same way as {@link #putFromDevice}. */
  default void getToDevice(int member, long offset, DeviceBuffer target) {
    throw new UnsupportedOperationException();
  }

  /** Starts a {@link #putFromDevice}. One through the host is complete when this returns. */
  default CompletableFuture<Void> putFromDeviceAsync(int member, long offset, DeviceBuffer source) {
    throw new UnsupportedOperationException();
  }

  /** Starts a {@link #getToDevice}. One through the host is complete when this returns. */
  default CompletableFuture<Void> getToDeviceAsync(int member, long offset, DeviceBuffer target) {
    throw new UnsupportedOperationException();
  }

  /** This member's own copy, if it is in device memory. It ends with this buffer. */
  default Optional<DeviceBuffer> onDevice() {
    return Optional.empty();
  }

  /** Puts one value, at any offset, and not atomically. */
  void putInt(int member, long offset, int value);

  /** Puts one value, at any offset, and not atomically. */
  void putLong(int member, long offset, long value);

  /** Puts one value, at any offset, and not atomically. */
  default void putFloat(int member, long offset, float value) {
    putInt(member, offset, Float.floatToRawIntBits(value));
  }

  /** Puts one value, at any offset, and not atomically. */
  default void putDouble(int member, long offset, double value) {
    putLong(member, offset, Double.doubleToRawLongBits(value));
  }

  /** Gets one value, at any offset, and not atomically. */
  int getInt(int member, long offset);

  /** Gets one value, at any offset, and not atomically. */
  long getLong(int member, long offset);

  /** Gets one value, at any offset, and not atomically. */
  default float getFloat(int member, long offset) {
    return Float.intBitsToFloat(getInt(member, offset));
  }

  /** Gets one value, at any offset, and not atomically. */
  default double getDouble(int member, long offset) {
    return Double.longBitsToDouble(getLong(member, offset));
  }

  /** Starts a {@link #putInt}. */
  default CompletableFuture<Void> putIntAsync(int member, long offset, int value) {
    return putAsync(member, offset, littleEndian(Integer.BYTES).putInt(0, value));
  }

  /** Starts a {@link #putLong}. */
  default CompletableFuture<Void> putLongAsync(int member, long offset, long value) {
    return putAsync(member, offset, littleEndian(Long.BYTES).putLong(0, value));
  }

  /** Starts a {@link #putFloat}. */
  default CompletableFuture<Void> putFloatAsync(int member, long offset, float value) {
    return putIntAsync(member, offset, Float.floatToRawIntBits(value));
  }

  /** Starts a {@link #putDouble}. */
  default CompletableFuture<Void> putDoubleAsync(int member, long offset, double value) {
    return putLongAsync(member, offset, Double.doubleToRawLongBits(value));
  }

  /** Starts a {@link #getInt}. */
  default CompletableFuture<Integer> getIntAsync(int member, long offset) {
    ByteBuffer value = littleEndian(Integer.BYTES);
    return getAsync(member, offset, value).thenApply(done -> value.getInt(0));
  }

  /** Starts a {@link #getLong}. */
  default CompletableFuture<Long> getLongAsync(int member, long offset) {
    ByteBuffer value = littleEndian(Long.BYTES);
    return getAsync(member, offset, value).thenApply(done -> value.getLong(0));
  }

  /** Starts a {@link #getFloat}. */
  default CompletableFuture<Float> getFloatAsync(int member, long offset) {
    return getIntAsync(member, offset).thenApply(Float::intBitsToFloat);
  }

  /** Starts a {@link #getDouble}. */
  default CompletableFuture<Double> getDoubleAsync(int member, long offset) {
    return getLongAsync(member, offset).thenApply(Double::longBitsToDouble);
  }

  /**
   * Atomically adds to a long, and returns its earlier value. This and the following operations on
   * words throw {@link IllegalArgumentException} unless the offset is a multiple of 8.
   */
  long fetchAdd(int member, long offset, long delta);

  /**
   * Atomically replaces a long if it is {@code expected}, and returns what it was in either case.
   */
  long compareAndSwap(int member, long offset, long expected, long value);

  /** Atomically reads a long. */
  long getSignal(int member, long offset);

  /** Atomically writes a long, and returns its earlier value. */
  long setSignal(int member, long offset, long value);

  /** Puts {@code source}, and then sets a signal in the same copy: who sees it sees the data. */
  void putWithSignal(int member, long offset, ByteBuffer source, long signalOffset, long signal);

  /** Starts a {@link #putWithSignal}. */
  CompletableFuture<Void> putWithSignalAsync(
      int member, long offset, ByteBuffer source, long signalOffset, long signal);

  /**
   * Waits until a signal in this member's own copy meets {@code condition}, and returns its value.
   * A value that is soon replaced can be missed, so wait for "at least" rather than "exactly".
   *
   * @throws TeamException after the team's time-out, or sooner if a member has died
   */
  long waitUntil(long offset, LongPredicate condition);

  /**
   * Part of a member's copy itself, little-endian, where it can be mapped; see {@link Team#reach}.
   * There is nothing to close. It must not be used after this buffer is closed. That cannot crash
   * the JVM, unless the memory was registered and has been freed.
   */
  Optional<ByteBuffer> directView(int member, long offset, int length);

  /** A {@link #directView(int, long, int) direct view} of a whole copy of less than 2 GiB. */
  default Optional<ByteBuffer> directView(int member) {
    if (size() > Integer.MAX_VALUE) {
      throw new IllegalStateException(
          "a ByteBuffer cannot hold " + size() + " bytes; ask for a part of the copy");
    }
    return directView(member, 0, (int) size());
  }

  /**
   * Completes this member's streams and its non-blocking operations on the buffer, and ends its use
   * of it. This is not collective: the memory of an allocated buffer is freed once all members have
   * closed it. Closing twice is harmless.
   */
  @Override
  void close();

  private static ByteBuffer littleEndian(int size) {
    return ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN);
  }
}

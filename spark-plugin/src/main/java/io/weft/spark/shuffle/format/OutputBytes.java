package io.weft.spark.shuffle.format;

import java.nio.ByteBuffer;

/** The stored bytes of one map output. */
public interface OutputBytes extends AutoCloseable {
  /**
   * Fills {@code target}, leaving its position alone.
   *
   * @throws OutputMovedException if the bytes have left the heap
   */
  void get(int regionId, long offset, ByteBuffer target);

  /** Gets frames. */
  default void get(int regionId, long offset, int length, Frame into) {
    get(regionId, offset, into.reset(length));
  }

  /** Whether the frames are stored as {@link FramePacker} makes them. */
  boolean isPacked();

  @Override
  default void close() {}
}

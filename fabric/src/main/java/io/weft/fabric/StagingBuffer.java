package io.weft.fabric;

import java.nio.ByteBuffer;

/** Local memory for transfers, on loan from a pool with power-of-two size classes. */
public interface StagingBuffer extends AutoCloseable {
  /**
   * Direct, little-endian, of the size asked for, and not zeroed. It must not be used after {@link
   * #close}, when the next borrower may have it.
   */
  ByteBuffer bytes();

  /** Returns the memory to the pool. Closing twice is harmless. */
  @Override
  void close();
}

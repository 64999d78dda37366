package io.weft.spark.shuffle.format;

import java.nio.ByteBuffer;

/**
 * A reusable buffer for one piece of a block. A block is its frames end to end; a record may run on
 * from one into the next.
 */
public final class Frame {
  /** The longest frame, before packing. */
  public static final int MAX_LENGTH = 64 << 10;

  private byte[] bytes = new byte[0];
  private int length;

  public byte[] bytes() {
    return bytes;
  }

  public int length() {
    return length;
  }

  /** Sets the length, dropping the content, and returns the buffer to fill. */
  public ByteBuffer reset(int newLength) {
    if (bytes.length < newLength) {
      bytes = new byte[Math.max(newLength, Math.min(2 * bytes.length, MAX_LENGTH))];
    }
    length = newLength;
    return buffer();
  }

  public ByteBuffer buffer() {
    return ByteBuffer.wrap(bytes, 0, length);
  }
}

package io.weft.fabric.rank;

import io.weft.fabric.FabricException;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/** A CRC-32C at the end of a message, over all that comes before it. */
public final class Seal {
  public static final int LENGTH = Integer.BYTES;

  private Seal() {}

  /** Seals what lies before the position, and flips the buffer. */
  public static ByteBuffer append(ByteBuffer message) {
    return message.putInt(checksum(message.slice(0, message.position()))).flip();
  }

  /** Checks the seal of what remains, and moves the limit back to before it. */
  public static ByteBuffer remove(ByteBuffer message) {
    int length = message.remaining() - LENGTH;
    int end = message.position() + length;
    if (length <= 0 || message.getInt(end) != checksum(message.slice(message.position(), length))) {
      throw new FabricException("a message's checksum does not match");
    }
    return message.limit(end);
  }

  /** The CRC-32C of what remains, which it consumes. */
  public static int checksum(ByteBuffer bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes);
    return (int) crc.getValue();
  }
}

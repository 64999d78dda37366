package io.weft.spark.shuffle.format;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import net.jpountz.lz4.LZ4Compressor;
import net.jpountz.lz4.LZ4Exception;
import net.jpountz.lz4.LZ4Factory;

/**
 * Compresses and checksums a frame that leaves memory, for a file or the network.
 *
 * <pre>
 * | CRC-32C of the rest: 4 | frame length: 4 | stored length: 4 | stored bytes |
 * </pre>
 *
 * The stored bytes are an LZ4 block, or the frame itself if the two lengths are equal.
 */
public final class FramePacker {
  private static final int LENGTH_OFFSET = Integer.BYTES;
  private static final int STORED_LENGTH_OFFSET = LENGTH_OFFSET + Integer.BYTES;
  private static final int HEADER = STORED_LENGTH_OFFSET + Integer.BYTES;

  /** The longest packed frame. */
  public static final int MAX_LENGTH = HEADER + Frame.MAX_LENGTH;

  private static final int WORTH_COMPRESSING = 64;

  private final boolean compress;

  public FramePacker(boolean compress) {
    this.compress = compress;
  }

  public void pack(byte[] frame, int length, Frame into) {
    int stored = length;
    if (compress && length >= WORTH_COMPRESSING) {
      LZ4Compressor compressor = Lz4.FACTORY.fastCompressor();
      into.reset(HEADER + compressor.maxCompressedLength(length));
      stored = Math.min(length, compressor.compress(frame, 0, length, into.bytes(), HEADER));
    }
    // Shortening keeps the array, and with it the compressed bytes.
    ByteBuffer packed = into.reset(HEADER + stored);
    if (stored == length) {
      packed.put(HEADER, frame, 0, length);
    }
    packed.putInt(LENGTH_OFFSET, length).putInt(STORED_LENGTH_OFFSET, stored);
    packed.putInt(0, checksum(into.bytes(), 0, stored));
  }

  /** Unpacks the frame at the position of {@code packed}, a heap buffer, and moves past it. */
  public static void unpack(ByteBuffer packed, Frame into) {
    if (packed.remaining() < HEADER) {
      throw new DamagedOutputException("a frame's header is cut off");
    }
    int start = packed.arrayOffset() + packed.position();
    int checksum = packed.getInt();
    int length = packed.getInt();
    int stored = packed.getInt();
    if (stored <= 0
        || stored > length
        || length > Frame.MAX_LENGTH
        || stored > packed.remaining()) {
      throw new DamagedOutputException("a frame of " + length + " bytes is stored in " + stored);
    }
    if (checksum != checksum(packed.array(), start, stored)) {
      throw new DamagedOutputException("a frame's checksum does not match");
    }
    into.reset(length);
    if (stored == length) {
      System.arraycopy(packed.array(), start + HEADER, into.bytes(), 0, length);
    } else {
      decompress(packed.array(), start + HEADER, stored, into);
    }
    packed.position(packed.position() + stored);
  }

  private static void decompress(byte[] source, int start, int stored, Frame into) {
    try {
      int length = into.length();
      if (Lz4.FACTORY.safeDecompressor().decompress(source, start, stored, into.bytes(), 0, length)
          != length) {
        throw new DamagedOutputException("a frame is shorter than its header says");
      }
    } catch (LZ4Exception e) {
      throw new DamagedOutputException("a frame does not decompress");
    }
  }

  private static int checksum(byte[] bytes, int start, int stored) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, start + LENGTH_OFFSET, HEADER - LENGTH_OFFSET + stored);
    return (int) crc.getValue();
  }

  /** Loads the native library on first use. */
  private static final class Lz4 {
    static final LZ4Factory FACTORY = LZ4Factory.fastestInstance();
  }
}

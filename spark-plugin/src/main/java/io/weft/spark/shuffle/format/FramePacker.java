package io.weft.spark.shuffle.format;

import io.weft.fabric.rank.Seal;
import io.weft.spark.columns.DamagedOutputException;
import io.weft.spark.net.IoCipher;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.spark.SparkConf;

/**
 * Compresses, encrypts and checksums a frame that its owner sends.
 *
 * <pre>
 * | CRC-32C of the rest: 4 | frame length: 4 | stored length: 4 | IV: 16 | stored bytes |
 * </pre>
 *
 * The stored bytes are from the {@link FrameCodec}, or the frame itself if the two lengths are
 * equal. Only under I/O encryption is there an IV, and are they encrypted.
 */
public final class FramePacker {
  private static final int LENGTH_OFFSET = Integer.BYTES;
  private static final int STORED_LENGTH_OFFSET = LENGTH_OFFSET + Integer.BYTES;
  private static final int IV_OFFSET = STORED_LENGTH_OFFSET + Integer.BYTES;

  /** The longest packed frame. */
  public static final int MAX_LENGTH = IV_OFFSET + IoCipher.LONGEST_IV + Frame.MAX_LENGTH;

  private static final int WORTH_COMPRESSING = 64;

  private final boolean compress;
  private final FrameCodec codec;
  private final IoCipher cipher;
  private final int header;

  /** Compresses if, and as, Spark's own shuffle would. */
  public FramePacker(SparkConf conf, IoCipher cipher) {
    this.compress = conf.getBoolean("spark.shuffle.compress", true);
    this.codec = FrameCodec.of(conf);
    this.cipher = cipher;
    this.header = IV_OFFSET + cipher.ivLength();
  }

  public void pack(byte[] frame, int length, Frame into) {
    int stored = length;
    if (compress && length >= WORTH_COMPRESSING) {
      stored = Math.min(length, codec.compress(frame, length, into, header));
    }
    // Shortening keeps the array, and with it the compressed bytes.
    ByteBuffer packed = into.reset(header + stored);
    if (stored == length) {
      packed.put(header, frame, 0, length);
    }
    cipher.encrypt(into.bytes(), IV_OFFSET, stored);
    packed.putInt(LENGTH_OFFSET, length).putInt(STORED_LENGTH_OFFSET, stored);
    packed.putInt(0, checksum(into.bytes(), 0, stored));
  }

  /** Unpacks the frame at the position of {@code packed}, a heap buffer, and uses it up. */
  public void unpack(ByteBuffer packed, Frame into) {
    if (packed.remaining() < header) {
      throw new DamagedOutputException("a frame's header is cut off");
    }
    int start = packed.arrayOffset() + packed.position();
    int checksum = packed.getInt();
    int length = packed.getInt();
    int stored = packed.getInt();
    packed.position(packed.position() + cipher.ivLength());
    if (stored <= 0
        || stored > length
        || length > Frame.MAX_LENGTH
        || stored > packed.remaining()) {
      throw new DamagedOutputException("a frame of " + length + " bytes is stored in " + stored);
    }
    if (checksum != checksum(packed.array(), start, stored)) {
      throw new DamagedOutputException("a frame's checksum does not match");
    }
    cipher.decrypt(packed.array(), start + IV_OFFSET, stored);
    into.reset(length);
    if (stored == length) {
      System.arraycopy(packed.array(), start + header, into.bytes(), 0, length);
    } else {
      decompress(packed.array(), start + header, stored, into);
    }
    packed.position(packed.position() + stored);
  }

  private void decompress(byte[] source, int start, int stored, Frame into) {
    try {
      if (codec.decompress(source, start, stored, into) != into.length()) {
        throw new DamagedOutputException("a frame is shorter than its header says");
      }
    } catch (IOException e) {
      throw new DamagedOutputException("a frame does not decompress");
    }
  }

  private int checksum(byte[] bytes, int start, int stored) {
    return Seal.checksum(
        ByteBuffer.wrap(bytes, start + LENGTH_OFFSET, header - LENGTH_OFFSET + stored));
  }
}

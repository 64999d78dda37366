package io.weft.spark.shuffle.format;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import net.jpountz.lz4.LZ4Compressor;
import net.jpountz.lz4.LZ4Exception;
import net.jpountz.lz4.LZ4Factory;
import org.apache.spark.SparkConf;
import org.apache.spark.io.CompressionCodec;

/** Compresses one frame at a time. */
interface FrameCodec {
  /**
   * Puts the compressed frame in {@code into}, after {@code header} bytes, and returns its length.
   * The content is undefined if that is not less than the frame's.
   */
  int compress(byte[] frame, int length, Frame into, int header);

  /** Fills {@code into}, whose length is set, and returns how many bytes there were. */
  int decompress(byte[] source, int start, int stored, Frame into) throws IOException;

  /** The codec that Spark's own shuffle would use. */
  static FrameCodec of(SparkConf conf) {
    CompressionCodec codec = org.apache.spark.io.CompressionCodec$.MODULE$.createCodec(conf);
    return codec instanceof org.apache.spark.io.LZ4CompressionCodec
        ? new Lz4Blocks()
        : new Streams(codec);
  }

  /** Without the buffers and the checksum of Spark's stream. */
  final class Lz4Blocks implements FrameCodec {
    @Override
    public int compress(byte[] frame, int length, Frame into, int header) {
      LZ4Compressor compressor = Native.FACTORY.fastCompressor();
      into.reset(header + compressor.maxCompressedLength(length));
      return compressor.compress(frame, 0, length, into.bytes(), header);
    }

    @Override
    public int decompress(byte[] source, int start, int stored, Frame into) throws IOException {
      try {
        return Native.FACTORY
            .safeDecompressor()
            .decompress(source, start, stored, into.bytes(), 0, into.length());
      } catch (LZ4Exception e) {
        throw new IOException(e);
      }
    }

    /** Loads the native library on first use. */
    private static final class Native {
      static final LZ4Factory FACTORY = LZ4Factory.fastestInstance();
    }
  }

  /** A stream for each frame. */
  record Streams(CompressionCodec codec) implements FrameCodec {
    @Override
    public int compress(byte[] frame, int length, Frame into, int header) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream(length / 2);
      try (OutputStream out = codec.compressedOutputStream(bytes)) {
        out.write(frame, 0, length);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      into.reset(header + bytes.size()).put(header, bytes.toByteArray());
      return bytes.size();
    }

    @Override
    public int decompress(byte[] source, int start, int stored, Frame into) throws IOException {
      try (InputStream in =
          codec.compressedInputStream(new ByteArrayInputStream(source, start, stored))) {
        return in.readNBytes(into.bytes(), 0, into.length());
      }
    }
  }
}

package io.weft.spark.broadcast.store;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** Moves bytes between streams and memory that is named as Spark's rows name it. */
public final class RawBytes {
  /** Stays in the processor's cache between the two copies. */
  private static final int PIECE = 128 << 10;

  private RawBytes() {}

  public static void write(@Nullable Object base, long offset, long length, OutputStream out)
      throws IOException {
    byte[] piece = new byte[(int) Math.min(PIECE, length)];
    for (long done = 0; done < length; done += piece.length) {
      int count = (int) Math.min(piece.length, length - done);
      Platform.copyMemory(base, offset + done, piece, Platform.BYTE_ARRAY_OFFSET, count);
      out.write(piece, 0, count);
    }
  }

  public static void read(InputStream in, Object base, long offset, long length)
      throws IOException {
    DataInputStream data = new DataInputStream(in);
    byte[] piece = new byte[(int) Math.min(PIECE, length)];
    for (long done = 0; done < length; done += piece.length) {
      int count = (int) Math.min(piece.length, length - done);
      data.readFully(piece, 0, count);
      Platform.copyMemory(piece, Platform.BYTE_ARRAY_OFFSET, base, offset + done, count);
    }
  }
}

package io.weft.spark.broadcast.store;

import java.io.IOException;
import java.io.InputStream;

/** A stream whose source yields bytes only in bulk. */
abstract class ChunkedInput extends InputStream {
  private final byte[] single = new byte[1];

  @Override
  public final int read() throws IOException {
    return read(single, 0, 1) < 0 ? -1 : single[0] & 0xff;
  }

  @Override
  public abstract int read(byte[] target, int offset, int length) throws IOException;
}

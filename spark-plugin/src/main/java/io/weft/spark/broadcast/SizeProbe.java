package io.weft.spark.broadcast;

import io.weft.spark.broadcast.store.Payload;
import java.io.IOException;
import java.io.OutputStream;

/** Finds out whether a payload is small without writing more of it than that takes. */
final class SizeProbe extends OutputStream {
  private static final class Enough extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Enough() {
      super("enough", null, /* enableSuppression= */ false, /* writableStackTrace= */ false);
    }
  }

  private final long limit;
  private long length;

  private SizeProbe(long limit) {
    this.limit = limit;
  }

  /** The payload's length if that is below {@code limit}, and otherwise the limit. */
  static long atLeast(long limit, Payload payload) throws IOException {
    SizeProbe probe = new SizeProbe(limit);
    try {
      payload.writeTo(probe);
    } catch (IOException | RuntimeException e) {
      // Whatever a serializer made of it, a failure after the limit is this stream's own.
      if (probe.length < limit) {
        throw e;
      }
    }
    return Math.min(probe.length, limit);
  }

  @Override
  public void write(int value) {
    count(1);
  }

  @Override
  public void write(byte[] bytes, int offset, int count) {
    count(count);
  }

  private void count(int bytes) {
    length += bytes;
    if (length >= limit) {
      throw new Enough();
    }
  }
}

package io.weft.spark.shuffle.format;

import java.io.IOException;
import java.io.OutputStream;

/** Takes bytes that are valid only during the call. */
public interface ByteSink {
  void write(byte[] bytes, int offset, int length) throws IOException;

  /** Flushing and closing it do nothing. */
  static OutputStream stream(ByteSink sink) {
    return new OutputStream() {
      @Override
      public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
      }

      @Override
      public void write(byte[] bytes, int offset, int length) throws IOException {
        sink.write(bytes, offset, length);
      }
    };
  }
}

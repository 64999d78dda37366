package io.weft.spark.shuffle.write;

import java.io.OutputStream;

/** Lets a serializer write into a partition's buffer. */
final class PartitionStream extends OutputStream {
  private static final int NOWHERE = -1;

  private final PartitionBuffers buffers;
  private final byte[] single = new byte[1];
  private int partition = NOWHERE;

  PartitionStream(PartitionBuffers buffers) {
    this.buffers = buffers;
  }

  PartitionStream directTo(int target) {
    partition = target;
    return this;
  }

  /** Drops what is written from here on. */
  void detach() {
    partition = NOWHERE;
  }

  @Override
  public void write(int value) {
    single[0] = (byte) value;
    write(single, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) {
    if (partition != NOWHERE) {
      buffers.append(partition, bytes, offset, length);
    }
  }
}

package io.weft.spark.broadcast.store;

import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.List;

/** A leased object's extents, one after the other. */
final class LeaseInput extends ChunkedInput {
  private final Lease lease;
  private final List<Extent> extents;
  private int index;
  private long position;

  private LeaseInput(Lease lease) {
    this.lease = lease;
    this.extents = lease.contents().extents();
  }

  /** Buffered, since serializers read a few bytes at a time. Long reads pass straight through. */
  static InputStream open(Lease lease) {
    return new java.io.BufferedInputStream(new LeaseInput(lease), 32 << 10);
  }

  @Override
  public int read(byte[] target, int offset, int length) {
    while (index < extents.size() && position == extents.get(index).length()) {
      index++;
      position = 0;
    }
    if (index == extents.size()) {
      return -1;
    }
    Extent extent = extents.get(index);
    int count = (int) Math.min(length, extent.length() - position);
    lease.get(List.of(new Lease.Read(extent, position, ByteBuffer.wrap(target, offset, count))));
    position += count;
    return count;
  }
}

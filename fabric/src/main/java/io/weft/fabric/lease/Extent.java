package io.weft.fabric.lease;

import io.weft.fabric.heap.Block;
import java.util.Objects;

/** A run of bytes in a rank's heap. An empty one names no region. */
public record Extent(int regionId, long offset, long length) {
  public static final Extent EMPTY = new Extent(0, 0, 0);

  public static Extent in(Block block, long position, long length) {
    Objects.checkFromIndexSize(position, length, block.size());
    return new Extent(block.regionId(), block.offset() + position, length);
  }

  public Extent slice(long position, long sliceLength) {
    Objects.checkFromIndexSize(position, sliceLength, length);
    return new Extent(regionId, offset + position, sliceLength);
  }

  public long end() {
    return offset + length;
  }
}

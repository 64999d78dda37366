package io.weft.fabric.transport.memfabric;

import io.weft.fabric.memory.UseCount;
import io.weft.fabric.memory.Window;
import java.nio.ByteBuffer;
import java.util.Objects;

/** Part of a rank's memory in MemFabric's global space, whose addresses only its copies can use. */
final class GlobalWindow implements Window {
  private final Membership world;
  private final int rank;
  private final long address;
  private final long size;
  private final UseCount uses;

  GlobalWindow(Membership world, int rank, long address, long size, Runnable release) {
    this.world = world;
    this.rank = rank;
    this.address = address;
    this.size = size;
    this.uses = new UseCount(release);
  }

  @Override
  public long size() {
    return size;
  }

  @Override
  public void get(long offset, ByteBuffer target) {
    copy(offset, target, /* isPut= */ false);
  }

  @Override
  public void put(long offset, ByteBuffer source) {
    copy(offset, source, /* isPut= */ true);
  }

  @Override
  public void close() {
    uses.close();
  }

  private void copy(long offset, ByteBuffer host, boolean isPut) {
    Objects.checkFromIndexSize(offset, host.remaining(), size);
    uses.enter();
    try {
      world.copy(rank, address + offset, host, isPut);
    } finally {
      uses.exit();
    }
  }
}

package io.weft.fabric.transport.ucx;

import io.weft.fabric.heap.FreeExtents;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.memory.HostWindow;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The memory through which all copies pass. UCX cannot stop a copy, so it never sees a caller's
 * buffer; and this is registered once, and bounds the bytes in flight.
 */
final class Staging {
  static final int SIZE = 4 << 20;

  /** Part of it. */
  record Slot(long offset, long address, ByteBuffer bytes) {}

  private final ByteBuffer memory = ByteBuffer.allocateDirect(SIZE);
  private final FreeExtents free = new FreeExtents(SIZE);
  private long freeBytes = SIZE;

  long address() {
    return HostWindow.addressOf(memory);
  }

  long freeBytes() {
    return freeBytes;
  }

  @Nullable Slot take(int length) {
    long offset = free.take(Heap.align(length));
    if (offset == FreeExtents.NONE) {
      return null;
    }
    freeBytes -= length;
    return new Slot(offset, address() + offset, memory.slice((int) offset, length));
  }

  void giveBack(Slot slot) {
    freeBytes += slot.bytes().capacity();
    free.giveBack(slot.offset(), Heap.align(slot.bytes().capacity()));
  }
}

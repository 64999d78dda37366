package io.weft.arrow.memory;

import io.weft.fabric.memory.Garbage;
import io.weft.fabric.memory.HostWindow;
import java.lang.ref.Cleaner;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.ForeignAllocation;

/** Arrow buffers on memory that is not their allocator's, but counts against it. */
public final class ForeignBuffers {
  private static final class Allocation extends ForeignAllocation {
    private final Cleaner.Cleanable release;

    Allocation(long address, long length, Runnable release) {
      super(length, address);
      this.release = Garbage.whenCollected(this, release);
    }

    @Override
    protected void release0() {
      release.clean();
    }
  }

  private ForeignBuffers() {}

  /** {@code release} runs once: when the buffer is closed or collected, or if this throws. */
  public static ArrowBuf wrap(
      long address, long length, BufferAllocator allocator, Runnable release) {
    Allocation memory = new Allocation(address, length, release);
    try {
      return allocator.wrapForeignAllocation(memory);
    } catch (RuntimeException | Error e) {
      // Arrow releases after some failures, but not when the allocator is over its limit.
      memory.release0();
      throw e;
    }
  }

  /** On fresh memory of this process. */
  static ArrowBuf allocate(BufferAllocator allocator, long length) {
    HostWindow memory = HeapAllocator.privateMemory(length);
    long address = memory.pin();
    memory.close();
    return wrap(address, length, allocator, memory::unpin);
  }
}

package io.weft.arrow.memory;

import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;

/** Buffers whose capacity is what was asked for, so that no stale bytes show past their end. */
public final class ExactBuffers {
  private ExactBuffers() {}

  /** All of its bytes count as readable. The caller fills and closes it. */
  public static ArrowBuf allocate(BufferAllocator allocator, long length) {
    return length == 0 ? allocator.getEmpty() : allocator.buffer(length).slice(0, length);
  }
}

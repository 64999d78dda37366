package io.weft.arrow.memory;

import java.nio.ByteBuffer;
import java.util.function.BiConsumer;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;

/** Buffers whose capacity is what was asked for, so that no stale bytes show past their end. */
public final class ExactBuffers {
  private static final int PIECE = 1 << 30;

  private ExactBuffers() {}

  /** All of its bytes count as readable. The caller fills and closes it. */
  public static ArrowBuf allocate(BufferAllocator allocator, long length) {
    if (length == 0) {
      return allocator.getEmpty();
    }
    // The garbage collector could not free another allocator's own memory, if a task left it open.
    return HeapAllocator.supplies(allocator)
        ? allocator.buffer(length).slice(0, length)
        : ForeignBuffers.allocate(allocator, length).writerIndex(length);
  }

  /**
   * Passes a range in pieces that a {@link ByteBuffer} can span, each with its position in the
   * range.
   */
  public static void inPieces(
      ArrowBuf buffer, long start, long length, BiConsumer<Long, ByteBuffer> use) {
    for (long done = 0; done < length; done += PIECE) {
      use.accept(done, buffer.nioBuffer(start + done, (int) Math.min(PIECE, length - done)));
    }
  }
}

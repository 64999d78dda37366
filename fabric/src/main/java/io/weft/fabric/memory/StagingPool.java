package io.weft.fabric.memory;

import io.weft.fabric.StagingBuffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** Direct buffers in power-of-two sizes. The garbage collector frees those that are not kept. */
public final class StagingPool {
  private static final int SMALLEST = 4 << 10;
  private static final int MOST_KEPT_BYTES = 64 << 20;

  private final IntFunction<ByteBuffer> source;
  private final Map<Integer, Deque<ByteBuffer>> idle = new HashMap<>();
  private long idleBytes;

  /** {@code source} supplies the buffers that are small enough to keep. */
  public StagingPool(IntFunction<ByteBuffer> source) {
    this.source = source;
  }

  /** The caller closes it. */
  public StagingBuffer borrow(int size) {
    if (size < 0) {
      throw new IllegalArgumentException("a staging buffer cannot have " + size + " bytes");
    }
    int sizeClass =
        size > MOST_KEPT_BYTES ? size : Integer.highestOneBit(Math.max(SMALLEST, size) - 1) << 1;
    ByteBuffer kept = takeIdle(sizeClass);
    IntFunction<ByteBuffer> fresh = size > MOST_KEPT_BYTES ? ByteBuffer::allocateDirect : source;
    return new Loan(kept != null ? kept : fresh.apply(sizeClass), size);
  }

  private synchronized @Nullable ByteBuffer takeIdle(int sizeClass) {
    Deque<ByteBuffer> buffers = idle.get(sizeClass);
    if (buffers == null || buffers.isEmpty()) {
      return null;
    }
    idleBytes -= sizeClass;
    return buffers.pop();
  }

  private synchronized void keep(ByteBuffer memory) {
    if (idleBytes + memory.capacity() <= MOST_KEPT_BYTES) {
      idleBytes += memory.capacity();
      idle.computeIfAbsent(memory.capacity(), unused -> new ArrayDeque<>()).push(memory);
    }
  }

  private final class Loan implements StagingBuffer {
    private final ByteBuffer memory;
    private final ByteBuffer bytes;
    private final AtomicBoolean returned = new AtomicBoolean();

    Loan(ByteBuffer memory, int size) {
      this.memory = memory;
      this.bytes = memory.slice(0, size).order(ByteOrder.LITTLE_ENDIAN);
    }

    @Override
    public ByteBuffer bytes() {
      if (returned.get()) {
        throw new IllegalStateException("the staging buffer is closed");
      }
      return bytes;
    }

    @Override
    public void close() {
      if (!returned.getAndSet(true)) {
        // A holder of the old buffer then gets exceptions, not the next borrower's data.
        bytes.limit(0);
        keep(memory);
      }
    }
  }
}

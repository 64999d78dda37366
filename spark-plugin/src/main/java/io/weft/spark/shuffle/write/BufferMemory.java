package io.weft.spark.shuffle.write;

import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.memory.TaskMemoryManager;

/** Charges a writer's buffers to its task's execution memory, as Spark does its sorter's pages. */
final class BufferMemory extends MemoryConsumer {
  /** Needs no asking: less than stock Spark's buffers take for 200 files. */
  private static final long FREE_BYTES = 16 << 20;

  private static final long STEP = 4 << 20;

  BufferMemory(TaskMemoryManager manager) {
    super(manager, manager.pageSizeBytes(), MemoryMode.ON_HEAP);
  }

  /** Whether the buffers may take so many bytes together. */
  boolean allows(long bytes) {
    return bytes <= FREE_BYTES + getUsed() || acquireMemory(STEP) == STEP;
  }

  void releaseAll() {
    if (getUsed() > 0) {
      freeMemory(getUsed());
    }
  }

  /** The request may come from another thread. Spark's own shuffle sorter declines it too. */
  @Override
  public long spill(long size, MemoryConsumer trigger) {
    return 0;
  }
}

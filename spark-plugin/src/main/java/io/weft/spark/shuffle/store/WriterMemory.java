package io.weft.spark.shuffle.store;

import java.util.function.LongPredicate;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.memory.TaskMemoryManager;

/** Charges what a writer holds to its task's execution memory, as Spark does its sorter's pages. */
public final class WriterMemory extends MemoryConsumer {
  private static final long STEP = 4 << 20;

  private final long freeBytes;
  private final LongPredicate mayAskFor;
  private Runnable giveUp = () -> {};

  /** {@code freeBytes} need no asking, since an operator before the writer may hold everything. */
  public WriterMemory(TaskMemoryManager manager, long freeBytes, LongPredicate mayAskFor) {
    super(manager, 0, MemoryMode.ON_HEAP);
    this.freeBytes = freeBytes;
    this.mayAskFor = mayAskFor;
  }

  /** Whether the writer may hold so many bytes in all. */
  public boolean allows(long bytes) {
    while (bytes > freeBytes + getUsed()) {
      if (!mayAskFor.test(STEP) || acquireMemory(STEP) < STEP) {
        return false;
      }
    }
    return true;
  }

  public void releaseAll() {
    if (getUsed() > 0) {
      freeMemory(getUsed());
    }
  }

  /** Spark holds this when it asks for memory back, which any thread of the task can do. */
  Object lock() {
    return taskMemoryManager;
  }

  /** Without this, Spark's requests are declined, as its own shuffle sorter declines them. */
  void whenAsked(Runnable spill) {
    giveUp = spill;
  }

  @Override
  public long spill(long size, MemoryConsumer trigger) {
    synchronized (lock()) {
      long before = getUsed();
      if (trigger != this) {
        giveUp.run();
      }
      return before - getUsed();
    }
  }
}

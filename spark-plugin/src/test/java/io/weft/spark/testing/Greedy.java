package io.weft.spark.testing;

import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;

/** An operator that, like an aggregate, gives no memory to others. */
public final class Greedy extends MemoryConsumer {
  private Greedy(TaskContext task, MemoryMode mode) {
    super(task.taskMemoryManager(), 0, mode);
  }

  public static Greedy takeAllMemory(TaskContext task) {
    return takeAllMemory(task, task.taskMemoryManager().getTungstenMemoryMode());
  }

  public static Greedy takeAllMemory(TaskContext task, MemoryMode mode) {
    Greedy greedy = new Greedy(task, mode);
    greedy.acquireMemory(1L << 40);
    return greedy;
  }

  public void release() {
    freeMemory(getUsed());
  }

  @Override
  public long spill(long size, MemoryConsumer trigger) {
    return 0;
  }
}

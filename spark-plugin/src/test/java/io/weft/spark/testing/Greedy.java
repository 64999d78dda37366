package io.weft.spark.testing;

import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;

/** An operator that, like an aggregate, gives no memory to others. */
public final class Greedy extends MemoryConsumer {
  private Greedy(TaskContext task) {
    super(task.taskMemoryManager(), 0, task.taskMemoryManager().getTungstenMemoryMode());
  }

  public static Greedy takeAllMemory(TaskContext task) {
    Greedy greedy = new Greedy(task);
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

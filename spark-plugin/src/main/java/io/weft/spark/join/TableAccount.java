package io.weft.spark.join;

import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.util.TaskCompletionListener;

/**
 * One hash table's account with Spark's memory manager. When another operator needs the memory it
 * is given up at once, and the table leaves at its own thread's next step. Until then it is on no
 * account, so all tables together keep to a share of the JVM's heap that Spark does not manage.
 */
final class TableAccount extends MemoryConsumer implements TaskCompletionListener {
  /** Spark leaves two fifths. */
  static final double HEAP_SHARE = 0.15;

  private static final long LIMIT = (long) (Runtime.getRuntime().maxMemory() * HEAP_SHARE);
  private static final AtomicLong ALL_TABLES = new AtomicLong();

  private long held;
  private volatile boolean revoked;

  TableAccount(TaskMemoryManager task) {
    super(task, task.pageSizeBytes(), MemoryMode.ON_HEAP);
  }

  boolean reserve(long bytes) {
    // The manager's lock comes first wherever it calls spill.
    synchronized (taskMemoryManager) {
      if (revoked) {
        return false;
      }
      held += bytes;
      return ALL_TABLES.addAndGet(bytes) <= LIMIT && acquireMemory(bytes) == bytes && !revoked;
    }
  }

  boolean isRevoked() {
    return revoked;
  }

  @Override
  public long spill(long size, MemoryConsumer trigger) {
    synchronized (taskMemoryManager) {
      revoked = true;
      long freed = getUsed();
      freeMemory(freed);
      return freed;
    }
  }

  /** Once the table is gone. */
  void release() {
    synchronized (taskMemoryManager) {
      spill(Long.MAX_VALUE, this);
      ALL_TABLES.addAndGet(-held);
      held = 0;
    }
  }

  @Override
  public void onTaskCompletion(TaskContext task) {
    release();
  }
}

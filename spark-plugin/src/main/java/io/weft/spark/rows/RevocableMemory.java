package io.weft.spark.rows;

import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.util.TaskCompletionListener;

/**
 * One join's or sort's account with Spark's memory manager. When another operator needs the memory
 * it is given up at once, and the rows leave at their own thread's next step. Until then they are
 * on no account, so all such rows together keep to a share of the JVM's heap that Spark does not
 * manage.
 */
public final class RevocableMemory extends MemoryConsumer implements TaskCompletionListener {
  /** Spark leaves two fifths. */
  public static final double HEAP_SHARE = 0.15;

  private static final long LIMIT = (long) (Runtime.getRuntime().maxMemory() * HEAP_SHARE);
  private static final AtomicLong HELD_BY_ALL = new AtomicLong();

  private long held;
  private long peak;
  private volatile boolean revoked;

  private RevocableMemory(TaskMemoryManager task) {
    super(task, task.pageSizeBytes(), MemoryMode.ON_HEAP);
  }

  /** It is released when the task ends, at the latest. */
  public static RevocableMemory of(TaskContext task) {
    RevocableMemory memory = new RevocableMemory(task.taskMemoryManager());
    task.addTaskCompletionListener(memory);
    return memory;
  }

  /** A refusal revokes the rest too. */
  public boolean reserve(long bytes) {
    // The manager's lock comes first wherever it calls spill.
    synchronized (taskMemoryManager) {
      if (revoked || bytes == 0) {
        return !revoked;
      }
      held += bytes;
      boolean granted =
          HELD_BY_ALL.addAndGet(bytes) <= LIMIT && acquireMemory(bytes) == bytes && !revoked;
      if (granted) {
        peak = held;
      } else {
        revoke();
      }
      return granted;
    }
  }

  public boolean isRevoked() {
    return revoked;
  }

  public long peak() {
    return peak;
  }

  @Override
  public long spill(long size, MemoryConsumer trigger) {
    return revoke();
  }

  private long revoke() {
    synchronized (taskMemoryManager) {
      revoked = true;
      long freed = getUsed();
      freeMemory(freed);
      return freed;
    }
  }

  /** Once the rows are gone. */
  public void release() {
    synchronized (taskMemoryManager) {
      revoke();
      HELD_BY_ALL.addAndGet(-held);
      held = 0;
    }
  }

  @Override
  public void onTaskCompletion(TaskContext task) {
    release();
  }
}

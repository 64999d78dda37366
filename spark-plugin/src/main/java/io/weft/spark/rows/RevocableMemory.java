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

  /** Never refused, since an aggregate or a sort further on can hold all of a task's memory. */
  static final long LEAST_BYTES = 4 << 20;

  private static final long LIMIT = (long) (Runtime.getRuntime().maxMemory() * HEAP_SHARE);
  private static final AtomicLong HELD_BY_ALL = new AtomicLong();

  private long held;
  private long peak;
  private boolean taskHasEnded;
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

  /** After a refusal the caller must let go of its rows, and {@link #release}. */
  public boolean reserve(long bytes) {
    // The manager holds this lock when it calls spill.
    synchronized (taskMemoryManager) {
      if (taskHasEnded) {
        throw new IllegalStateException("a join or a sort went on after its task had ended");
      }
      held += bytes;
      boolean granted =
          (HELD_BY_ALL.addAndGet(bytes) <= LIMIT && !revoked && acquireMemory(bytes) == bytes)
              || held <= LEAST_BYTES;
      if (granted) {
        peak = Math.max(peak, held);
      }
      return granted;
    }
  }

  /** If so, the caller must do the same. */
  public boolean isRevoked() {
    return revoked;
  }

  public long peak() {
    return peak;
  }

  @Override
  public long spill(long size, MemoryConsumer trigger) {
    synchronized (taskMemoryManager) {
      if (trigger == this) {
        return 0;
      }
      revoked = true;
      return freeAll();
    }
  }

  /** Once the rows are gone. The account then starts afresh. */
  public void release() {
    synchronized (taskMemoryManager) {
      freeAll();
      HELD_BY_ALL.addAndGet(-held);
      held = 0;
      revoked = false;
    }
  }

  @Override
  public void onTaskCompletion(TaskContext task) {
    synchronized (taskMemoryManager) {
      release();
      taskHasEnded = true;
    }
  }

  private long freeAll() {
    long bytes = getUsed();
    if (bytes > 0) {
      freeMemory(bytes);
    }
    return bytes;
  }
}

package io.weft.spark.broadcast.store;

import java.util.Optional;
import java.util.function.Supplier;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockResult;
import org.apache.spark.storage.BroadcastBlockId;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.KeyLock;
import org.apache.spark.util.TaskCompletionListener;
import scala.Option;
import scala.reflect.ClassTag;

/**
 * This process's own copies of broadcast values, kept where stock Spark keeps its own. So they
 * count against its storage memory, and an unpersist or destroy removes them.
 */
public final class ValueCache {
  private final SparkEnv env;
  private final KeyLock<Long> locks = new KeyLock<>();

  public ValueCache(SparkEnv env) {
    this.env = env;
  }

  /** Runs {@code work} while no other thread does for the same broadcast. Not re-entrant. */
  public <T> T exclusively(long id, Supplier<T> work) {
    return locks.withLock(id, work::get);
  }

  public Optional<Object> find(long id) {
    BlockId block = new BroadcastBlockId(id, "");
    Object inUse = env.broadcastManager().cachedValues().get(block);
    if (inUse != null) {
      return Optional.of(inUse);
    }
    Option<BlockResult> stored = env.blockManager().getLocalValues(block);
    if (stored.isEmpty()) {
      return Optional.empty();
    }
    Object value = stored.get().data().next();
    unlockAfterTask(block);
    env.broadcastManager().cachedValues().put(block, value);
    return Optional.of(value);
  }

  /** Returns false if Spark has no room for it. */
  public <T> boolean put(long id, T value, StorageLevel level, ClassTag<T> tag) {
    BlockId block = new BroadcastBlockId(id, "");
    env.broadcastManager().cachedValues().put(block, value);
    return env.blockManager().putSingle(block, value, level, /* tellMaster= */ false, tag);
  }

  /** Removal closes a value that is closeable, and the lock makes it wait for this task. */
  private void unlockAfterTask(BlockId block) {
    TaskContext task = TaskContext.get();
    Runnable unlock = () -> env.blockManager().releaseLock(block, Option.empty());
    if (task == null) {
      unlock.run();
    } else {
      task.addTaskCompletionListener((TaskCompletionListener) ended -> unlock.run());
    }
  }
}

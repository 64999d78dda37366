package io.weft.spark.broadcast;

import io.weft.arrow.memory.Scope;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.memory.Garbage;
import io.weft.fabric.memory.Mapping;
import io.weft.spark.broadcast.join.TableMemory;
import io.weft.spark.broadcast.store.BroadcastStore;
import io.weft.spark.broadcast.store.RawBytes;
import io.weft.spark.broadcast.store.Reading;
import io.weft.spark.broadcast.store.ValueCache;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.unsafe.Platform;
import scala.reflect.ClassTag;

/**
 * The join tables that this process's tasks are probing. They share one mapping of each, so that
 * its pages are faulted in once, and it outlasts the last of them by a moment, for the next task.
 */
public final class OpenTables {
  private static final Executor AFTER_LINGER =
      CompletableFuture.delayedExecutor(250, TimeUnit.MILLISECONDS);
  private static final ClassTag<long[]> WORDS = scala.reflect.ClassTag$.MODULE$.apply(long[].class);

  private static final class Open {
    final TableMemory memory;
    final Runnable close;
    final AtomicBoolean counted = new AtomicBoolean();

    /** Guarded by the map of open tables. */
    int users = 1;

    Open(TableMemory memory, Runnable close) {
      this.memory = memory;
      this.close = close;
    }
  }

  private final BroadcastStore store;
  private final ValueCache cache;
  private final Map<Long, Open> tables = new HashMap<>();

  public OpenTables(BroadcastStore store, ValueCache cache) {
    this.store = store;
    this.cache = cache;
  }

  /** Valid until {@code scope} ends; if that is no task's, until {@code user} is collected. */
  TableMemory acquire(long id, long length, Scope scope, Object user) {
    Open table = cache.exclusively(id, () -> join(id).orElseGet(() -> open(id, length)));
    Runnable leave = () -> AFTER_LINGER.execute(() -> leave(id, table));
    if (scope.isRunning()) {
      scope.onEnd(new Object(), leave);
    } else {
      Garbage.whenCollected(user, leave);
    }
    if (table.memory.base() == null
        && TaskContext.get() != null
        && !table.counted.getAndSet(true)) {
      store.noteProbedInPlace(id);
    }
    return scope.isRunning() ? table.memory.usedBy(scope) : table.memory;
  }

  private Optional<Open> join(long id) {
    synchronized (tables) {
      Optional<Open> table = Optional.ofNullable(tables.get(id));
      table.ifPresent(open -> open.users++);
      return table;
    }
  }

  private void leave(long id, Open table) {
    synchronized (tables) {
      if (--table.users > 0) {
        return;
      }
      tables.remove(id);
    }
    table.close.run();
  }

  private Open open(long id, long length) {
    Open table =
        cache
            .find(id)
            .map(words -> new Open(TableMemory.of((long[]) words), () -> {}))
            .orElseGet(
                () ->
                    store.read(
                        id,
                        length,
                        Reading.IN_PLACE,
                        (lease, bytes) -> load(id, length, lease, bytes)));
    synchronized (tables) {
      tables.put(id, table);
    }
    return table;
  }

  private Open load(long id, long length, Optional<Lease> leased, InputStream bytes)
      throws IOException {
    if (leased.isPresent()) {
      Lease lease = leased.get();
      // A thread that outlives its task then meets zeros, and no other table, before it throws.
      Optional<long[]> addresses =
          lease.map(lease.contents().extents(), Mapping.Mode.PRIVATE_UNTIL_COLLECTED);
      if (addresses.isPresent()) {

        return new Open(new TableMemory(null, addresses.get()[0], lease), lease.retain()::close);
      }
    }
    long[] words = new long[Math.toIntExact(length / Long.BYTES)];
    RawBytes.read(bytes, words, Platform.LONG_ARRAY_OFFSET, length);
    cache.put(id, words, StorageLevel.MEMORY_AND_DISK(), WORDS);
    return new Open(TableMemory.of(words), () -> {});
  }
}

package io.weft.spark.broadcast;

import io.weft.arrow.share.Batches;
import io.weft.spark.broadcast.store.BroadcastStore;
import io.weft.spark.broadcast.store.ValueCache;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;

/** One process's part in broadcasts. */
public final class BroadcastService implements AutoCloseable {
  /** Broadcasts arrive by deserialization, and find their process's instance here. */
  private static final AtomicReference<@Nullable BroadcastService> CURRENT =
      new AtomicReference<>();

  private final BroadcastStore store;
  private final ValueCache cache;
  private final OpenTables tables;

  public BroadcastService(SparkEnv env, BroadcastStore store) {
    this.store = store;
    this.cache = new ValueCache(env);
    this.tables = new OpenTables(store, cache);
  }

  public void makeCurrent() {
    CURRENT.set(this);
  }

  static BroadcastService current() {
    return Optional.ofNullable(CURRENT.get()).orElseThrow(Batches::notRunning);
  }

  public BroadcastStore store() {
    return store;
  }

  ValueCache cache() {
    return cache;
  }

  OpenTables tables() {
    return tables;
  }

  @Override
  public void close() {
    CURRENT.compareAndSet(this, null);
  }
}

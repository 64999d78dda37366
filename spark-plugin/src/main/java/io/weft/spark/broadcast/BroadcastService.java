package io.weft.spark.broadcast;

import io.weft.spark.broadcast.store.BroadcastStore;
import io.weft.spark.broadcast.store.ValueCache;
import io.weft.spark.runtime.Services;
import org.apache.spark.SparkEnv;

/** One process's part in broadcasts. */
public final class BroadcastService {
  private final BroadcastStore store;
  private final ValueCache cache;
  private final OpenTables tables;

  public BroadcastService(SparkEnv env, BroadcastStore store) {
    this.store = store;
    this.cache = new ValueCache(env);
    this.tables = new OpenTables(store, cache);
  }

  /** Broadcasts arrive by deserialization. */
  static BroadcastService current() {
    return Services.get(BroadcastService.class);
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
}

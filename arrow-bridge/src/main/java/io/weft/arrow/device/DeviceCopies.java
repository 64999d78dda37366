package io.weft.arrow.device;

import io.weft.fabric.lease.ObjectId;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/**
 * This process's copies of other devices' shared batches, so that all its tasks use one. A copy
 * that nothing uses makes way when the device is full, and after a while.
 */
public final class DeviceCopies {
  private static final Duration IDLE_TIME = Duration.ofSeconds(10);

  private static final class Copy {
    final DeviceColumns.Use use;
    long lastUsedNanos = System.nanoTime();

    Copy(DeviceColumns.Use use) {
      this.use = use;
    }
  }

  private final Map<ObjectId, Copy> copies = new HashMap<>();
  private final Map<ObjectId, Object> turns = new ConcurrentHashMap<>();

  /** The caller closes the result. */
  public DeviceColumns.Use open(ObjectId id, Supplier<DeviceColumns.Use> copier) {
    Object turn = turns.computeIfAbsent(id, unused -> new Object());
    // Not under this object's lock: copying may evict.
    synchronized (turn) {
      try {
        return find(id).orElseGet(() -> add(id, copier.get()));
      } finally {
        turns.remove(id, turn);
      }
    }
  }

  /** Returns whether there was anything to drop. */
  public boolean dropUnused() {
    return drop(Duration.ZERO);
  }

  public void dropIdle() {
    drop(IDLE_TIME);
  }

  private synchronized DeviceColumns.Use add(ObjectId id, DeviceColumns.Use made) {
    copies.computeIfAbsent(id, unused -> new Copy(made.columns().retain()));
    return made;
  }

  private synchronized Optional<DeviceColumns.Use> find(ObjectId id) {
    return Optional.ofNullable(copies.get(id))
        .map(
            copy -> {
              copy.lastUsedNanos = System.nanoTime();
              return copy.use.columns().retain();
            });
  }

  private synchronized boolean drop(Duration idleTime) {
    long now = System.nanoTime();
    return copies
        .values()
        .removeIf(
            copy -> {
              if (!copy.use.columns().hasOneUse()) {
                copy.lastUsedNanos = now;
                return false;
              }
              boolean due = now - copy.lastUsedNanos >= idleTime.toNanos();
              if (due) {
                copy.use.close();
              }
              return due;
            });
  }
}

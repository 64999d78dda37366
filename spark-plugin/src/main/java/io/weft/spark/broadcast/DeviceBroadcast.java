package io.weft.spark.broadcast;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.Batches;
import io.weft.fabric.memory.Garbage;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A device batch. Each task opens it for itself, on its GPU's one copy. */
public final class DeviceBroadcast extends WeftBroadcast<DeviceBatch> {
  private static final long serialVersionUID = 1L;

  private final SharedBatch shared;

  /** Normally one, but a job may keep this object for later tasks. */
  private transient @Nullable Map<Scope, DeviceBatch> open;

  DeviceBroadcast(long id, SharedBatch shared) {
    super(id, shared.sizeInBytes(), scala.reflect.ClassTag$.MODULE$.apply(DeviceBatch.class));
    this.shared = shared;
  }

  @Override
  public synchronized DeviceBatch getValue() {
    if (open == null) {
      Map<Scope, DeviceBatch> made = new ConcurrentHashMap<>();
      Garbage.whenCollected(this, () -> closeUnowned(made));
      open = made;
    }
    open.values().removeIf(DeviceBatch::isClosed);
    return open.computeIfAbsent(Batches.current().scope(), scope -> shared.openOnDevice());
  }

  @Override
  public void doDestroy(boolean blocking) {
    synchronized (this) {
      if (open != null) {
        closeUnowned(open);
      }
    }
    super.doDestroy(blocking);
  }

  private static void closeUnowned(Map<Scope, DeviceBatch> open) {
    Optional.ofNullable(open.remove(Scope.PROCESS)).ifPresent(DeviceBatch::close);
  }
}

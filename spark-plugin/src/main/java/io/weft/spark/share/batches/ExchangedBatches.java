package io.weft.spark.share.batches;

import io.weft.arrow.device.DeviceColumns;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Rank;
import io.weft.spark.conf.Settings;
import io.weft.spark.report.Fallback;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.arrow.memory.OutOfMemoryException;

/**
 * The batches that this process's map tasks left on its devices, until their shuffle is removed.
 */
public final class ExchangedBatches {
  /** Python's batches are kept before their shuffle is known. */
  private static final int UNASSIGNED = -1;

  private record Kept(int shuffleId, int device, long bytes) {}

  private final Batches batches;
  private final Leases leases;
  private final Rank rank;
  private final Consumer<Fallback> fallbacks;
  private final Map<ObjectId, Kept> all = new HashMap<>();
  private final Map<Integer, Long> bytesByDevice = new HashMap<>();

  public ExchangedBatches(Batches batches, Leases leases, Rank rank, Consumer<Fallback> fallbacks) {
    this.batches = batches;
    this.leases = leases;
    this.rank = rank;
    this.fallbacks = fallbacks;
  }

  /**
   * Shares the batch until its task ends, unless that has it {@link #assign}ed. Half of the room
   * for shuffles stays free for the tasks that read. The caller closes {@code use}.
   */
  public synchronized Optional<BatchId> keep(DeviceColumns.Use use) {
    LocalDevice device = use.columns().device();
    long bytes = use.columns().sizeInBytes();
    if (bytesByDevice.getOrDefault(device.ordinal(), 0L) + bytes
        > device.memory().shuffleCapacity() / 2) {
      return Optional.empty();
    }
    Scope scope = batches.scope();
    BatchId id;
    try {
      id = batches.onDevice().share(use, scope);
    } catch (OutOfMemoryException noRoomForACopy) {
      return Optional.empty();
    }
    all.put(id.object(), new Kept(UNASSIGNED, device.ordinal(), bytes));
    bytesByDevice.merge(device.ordinal(), bytes, Long::sum);
    scope.onEnd(id, () -> release(id));
    return Optional.of(id);
  }

  /** In the task that kept it. */
  synchronized void assign(BatchId id, int shuffleId) {
    all.computeIfPresent(
        id.object(), (object, kept) -> new Kept(shuffleId, kept.device(), kept.bytes()));
    batches.scope().onFailure(id, () -> release(id));
  }

  void release(BatchId id) {
    release(id.object());
  }

  public void remove(int shuffleId) {
    List<ObjectId> removed;
    synchronized (this) {
      removed =
          all.entrySet().stream()
              .filter(kept -> kept.getValue().shuffleId() == shuffleId)
              .map(Map.Entry::getKey)
              .toList();
    }
    removed.forEach(this::release);
  }

  private void release(ObjectId object) {
    synchronized (this) {
      Kept kept = all.remove(object);
      if (kept != null) {
        bytesByDevice.merge(kept.device(), -kept.bytes(), Long::sum);
      }
    }
    leases.release(object);
  }

  public void reportFull() {
    fallbacks.accept(
        new Fallback(
            "some exchanged device batches",
            "they go through the host, since executor "
                + rank
                + " keeps no more than half of its device's room for shuffles for them",
            "raise " + Settings.DEVICE_SIZE.key()));
  }
}

package io.weft.spark.batches;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.share.Batches;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.conf.Settings;
import io.weft.spark.report.Fallback;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.arrow.memory.OutOfMemoryException;

/** The batches that this process's map tasks left on its device, until their shuffle is removed. */
public final class ExchangedBatches {

  private final Fabric fabric;
  private final Consumer<Fallback> fallbacks;
  private final Map<Integer, Set<SharedBatch>> byShuffle = new HashMap<>();
  private long bytes;

  public ExchangedBatches(Fabric fabric, Consumer<Fallback> fallbacks) {
    this.fabric = fabric;
    this.fallbacks = fallbacks;
  }

  /** Shares the batch, or leaves it open. Half of the heap stays free for the tasks that read. */
  synchronized Optional<SharedBatch> keep(int shuffleId, DeviceBatch batch) {
    long half = fabric.gpu().orElseThrow(LocalDevice::absent).capacity() / 2;
    Optional<SharedBatch> kept = Optional.empty();
    try {
      kept = bytes + batch.sizeInBytes() <= half ? Optional.of(UnlistedShare.of(batch)) : kept;
    } catch (OutOfMemoryException noRoomForACopy) {
      // It goes through the host.
    }
    kept.ifPresentOrElse(shared -> add(shuffleId, shared), this::reportFull);
    return kept;
  }

  public void remove(int shuffleId) {
    List<SharedBatch> removed;
    synchronized (this) {
      removed = List.copyOf(byShuffle.getOrDefault(shuffleId, Set.of()));
      removed.forEach(shared -> forget(shuffleId, shared));
      byShuffle.remove(shuffleId);
    }
    removed.forEach(SharedBatch::release);
  }

  private void add(int shuffleId, SharedBatch shared) {
    byShuffle.computeIfAbsent(shuffleId, id -> new HashSet<>()).add(shared);
    bytes += shared.sizeInBytes();
    Batches.current().scope().onFailure(shared, () -> forget(shuffleId, shared));
  }

  private synchronized void forget(int shuffleId, SharedBatch shared) {
    if (byShuffle.getOrDefault(shuffleId, new HashSet<>()).remove(shared)) {
      bytes -= shared.sizeInBytes();
    }
  }

  private void reportFull() {
    fallbacks.accept(
        new Fallback(
            "some exchanged device batches",
            "they go through the host, since executor "
                + fabric.self().rank()
                + " keeps no more than half of its device heap for them",
            "raise " + Settings.DEVICE_SIZE.key()));
  }
}

package io.weft.spark.plugin;

import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.memory.Sizes;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.conf.Settings;
import io.weft.spark.report.Fallback;
import java.util.Optional;
import java.util.function.Consumer;

/** Where shuffles and broadcasts go first with {@code spark.weft.memory=device}. */
final class DeviceTier implements FirstTier {
  private final Fabric fabric;
  private final Consumer<Fallback> fallbacks;

  DeviceTier(Fabric fabric, Consumer<Fallback> fallbacks) {
    this.fabric = fabric;
    this.fallbacks = fallbacks;
  }

  @Override
  public Optional<Block> allocate(long size) {
    Optional<Heap> heap = fabric.deviceHeap();
    try {
      if (heap.isPresent() && heap.get().usedBytes() + size > fabric.deviceShuffleCapacity()) {
        return overflow(
            "shuffles may take only "
                + Sizes.format(fabric.deviceShuffleCapacity())
                + " of the device",
            "raise " + Settings.DEVICE_SIZE.key());
      }
      return heap.isPresent() ? Optional.of(heap.get().allocate(size)) : Optional.empty();
    } catch (HeapFullException full) {
      return overflow(full.reason(), full.remedy());
    }
  }

  private Optional<Block> overflow(String reason, String remedy) {
    fallbacks.accept(
        new Fallback(
            "some device memory",
            "data overflows to the host, since in process " + fabric.self().rank() + " " + reason,
            remedy));
    return Optional.empty();
  }
}

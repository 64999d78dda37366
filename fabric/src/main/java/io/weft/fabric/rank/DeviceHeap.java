package io.weft.fabric.rank;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.GpuMemory;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.heap.Regions;
import io.weft.fabric.transport.DeviceMemory;
import java.util.Optional;

/** A rank's heap on an accelerator. */
final class DeviceHeap {
  private final DeviceMemory memory;
  private final Regions regions;
  private final Heap heap;

  DeviceHeap(DeviceMemory memory, Regions host, MemoryBudget hostBudget) {
    this.memory = memory;
    this.regions =
        host.onDevice(
            memory,
            new MemoryBudget() {
              @Override
              public long limit() {
                return memory.capacity();
              }

              @Override
              public long headroom() {
                return Long.MAX_VALUE;
              }

              @Override
              public String remedy(HeapFullException.Limit limit) {
                return hostBudget.deviceRemedy(limit);
              }
            });
    this.heap = new Heap(regions);
  }

  Regions regions() {
    return regions;
  }

  Heap heap() {
    return heap;
  }

  /** Opens the device if need be. */
  boolean isUsable() {
    try {
      return memory.capacity() > 0;
    } catch (FabricException alreadyReported) {
      return false;
    }
  }

  long shuffleCapacity() {
    return memory.shuffleCapacity();
  }

  boolean isOpenGpu() {
    return memory instanceof GpuMemory gpu && gpu.isOpen();
  }

  /** Empty for an accelerator whose memory has no addresses here. */
  Optional<LocalDevice> gpu() {
    return memory instanceof GpuMemory gpu
        ? Optional.of(new LocalDevice(gpu, heap))
        : Optional.empty();
  }
}

package io.weft.fabric.rank;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.GpuMemory;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.heap.Regions;
import io.weft.fabric.transport.DeviceMemory;
import io.weft.fabric.transport.Transport;
import java.util.Optional;

/** A rank's heap on an accelerator. */
final class DeviceHeap {
  private final Transport transport;
  private final DeviceMemory memory;
  private final Regions regions;
  private final Heap heap;

  DeviceHeap(Transport transport, Regions host, MemoryBudget hostBudget) {
    this.transport = transport;
    this.memory = transport.deviceMemory().orElseThrow();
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
                return hostBudget.deviceRemedy();
              }
            });
    this.heap = new Heap(regions);
  }

  Transport transport() {
    return transport;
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

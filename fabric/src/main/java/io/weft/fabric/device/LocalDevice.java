package io.weft.fabric.device;

import io.weft.fabric.Device;
import io.weft.fabric.DeviceBuffer;
import io.weft.fabric.FabricException;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import java.util.Optional;

/** A GPU of this rank, with its heap there. */
public final class LocalDevice implements Device {
  /** A buffer on a block of the heap, which closing it frees. */
  public record Allocation(DeviceSpan buffer, Block block) {}

  private final GpuMemory memory;
  private final Heap heap;

  public LocalDevice(GpuMemory memory, Heap heap) {
    this.memory = memory;
    this.heap = heap;
  }

  public static IllegalStateException absent() {
    return new IllegalStateException(
        "this process has no GPU that Weft can use. It needs the cuda or hip transport; the report's fallbacks and 'weft doctor' say why one did not start.");
  }

  public Gpu gpu() {
    return memory.gpu();
  }

  public GpuMemory memory() {
    return memory;
  }

  public Heap heap() {
    return heap;
  }

  /** See {@link GpuMemory#zeros}. */
  public long zeros() {
    return memory.zeros();
  }

  @Override
  public String transport() {
    return gpu().context().driver().name();
  }

  @Override
  public int ordinal() {
    return memory.info().ordinal();
  }

  @Override
  public String pciAddress() {
    return memory.info().pciAddress();
  }

  @Override
  public long capacity() {
    return memory.capacity();
  }

  @Override
  public DeviceBuffer allocate(long size) {
    try {
      return allocateBlock(size).buffer();
    } catch (HeapFullException full) {
      throw new FabricException(full.explain(size), full);
    }
  }

  public Allocation allocateBlock(long size) throws HeapFullException {
    if (size < 0) {
      throw new IllegalArgumentException("a device buffer cannot have " + size + " bytes");
    }
    // Throws for a device that has failed.
    gpu();
    Block block = heap.allocateEvicting(Math.max(1, size));
    return new Allocation(
        new DeviceSpan(((DeviceWindow) block.region()).part(block.offset(), size, block::free)),
        block);
  }

  @Override
  public DeviceSpan register(long address, long size, Runnable released) {
    Gpu gpu = gpu();
    if (size < 0
        || (size > 0
            && !gpu.context()
                .call(
                    driver ->
                        driver.isDeviceAddress(address)
                            && driver.isDeviceAddress(address + size - 1)))) {
      throw new IllegalArgumentException(
          "%d bytes at 0x%x are not device memory".formatted(size, address));
    }
    return new DeviceSpan(
        new DeviceWindow(
            new DeviceWindow.Access(gpu, gpu.copier(), Optional.empty(), /* writable= */ true),
            address,
            size,
            released));
  }
}

package io.weft.fabric.transport;

/** Supplies regions on an accelerator. The device is opened, and proves itself, on first use. */
public interface DeviceMemory extends MemorySource {
  /**
   * How much all regions together can hold.
   *
   * @throws io.weft.fabric.FabricException if the device cannot be opened, or has failed since
   */
  long capacity();

  /** How much of that shuffles and idle copies may take, which no job has asked for. */
  default long shuffleCapacity() {
    return capacity();
  }
}

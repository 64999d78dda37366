package io.weft.fabric;

/**
 * A GPU of this process. Weft works in the device's primary context, as cuDF, CuPy and PyTorch do,
 * so addresses pass freely between them. Thread-safe.
 */
public interface Device {
  /** The transport's name: {@code cuda} or {@code hip}. */
  String transport();

  /** Its number in this process, which means nothing in another. */
  int ordinal();

  /** Equal in all processes of a host, such as {@code 0000:3b:00.0}. */
  String pciAddress();

  /** How many of its bytes Weft's heap may grow to. */
  long capacity();

  /**
   * Allocates in that heap, and does not zero. The caller closes the buffer.
   *
   * @throws FabricException if there is no room
   */
  DeviceBuffer allocate(long size);

  /**
   * A buffer on memory that another library allocated on this device. That library's work on it
   * must be complete, or be {@linkplain TransferStream#after waited for}.
   *
   * @param released runs once the buffer is closed and its copies have ended, and may free the
   *     memory
   * @throws IllegalArgumentException unless the driver knows the range as a device's
   */
  DeviceBuffer register(long address, long size, Runnable released);
}

package io.weft.fabric.device;

import io.weft.fabric.transport.DeviceMemory;
import io.weft.nativeloader.gpu.GpuDriver;

/** Device memory that has addresses in this process. */
public interface GpuMemory extends DeviceMemory {
  /** Opens it if need be, and throws as {@link #capacity} does. */
  Gpu gpu();

  /** Opens nothing. */
  GpuDriver.Info info();

  /** Whether only one process at a time may use the device. Opens nothing. */
  boolean isExclusive();

  /** Equal for ranks that can open each other's regions on this GPU. */
  String domain();

  /** Whether it is in use already, and works. */
  boolean isOpen();

  /** The address of a few bytes on the device that are always zero. */
  long zeros();
}

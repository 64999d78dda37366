package io.weft.fabric.device;

import io.weft.fabric.transport.DeviceMemory;

/** Device memory that has addresses in this process. */
public interface GpuMemory extends DeviceMemory {
  /** Opens it if need be, and throws as {@link #capacity} does. */
  Gpu gpu();

  /** Whether it is in use already, and works. */
  boolean isOpen();

  /** The address of a few bytes on the device that are always zero. */
  long zeros();
}

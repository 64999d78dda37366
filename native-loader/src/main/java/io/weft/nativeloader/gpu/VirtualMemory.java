package io.weft.nativeloader.gpu;

import java.util.OptionalLong;

/**
 * One device's memory that is made apart from its addresses. It lasts until every process has
 * released and unmapped it. The device's context must be current.
 */
public interface VirtualMemory {
  /** Every size is a multiple of this. */
  long granularity();

  /** A handle; empty if the device has no room. */
  OptionalLong create(long size);

  /** A file descriptor, which the caller closes. */
  int export(long handle);

  /** A handle on memory of any device. The caller still closes the descriptor. */
  long importFrom(int descriptor);

  void release(long handle);

  /** Gives all of it an address on this device. */
  long map(long handle, long size, boolean writable);

  void unmap(long address, long size);
}

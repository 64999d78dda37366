package io.weft.fabric.device;

/** A region on some GPU of the host, as this process has it. */
public interface DeviceRegion {
  /** With which any process opens it. */
  String key();

  /** The identity of the GPU that holds it. */
  String location();

  long address();

  /** A second address, at which kernels cannot write; the first if the driver has no such thing. */
  long readOnlyAddress();

  /** A place in a region, for a process that is no rank. */
  record Place(String key, long offset) {}
}

package io.weft.fabric.transport.gpu;

import io.weft.fabric.device.DeviceContext;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;

/**
 * The allocations that this process has exported or imported, by IPC handle. It is per process,
 * since a driver refuses a process its own handle.
 */
final class Slabs {
  /** A use of an allocation, which {@code release} ends. */
  record Use(String handle, long address, Runnable release) {}

  private static final class Slab {
    final long address;
    final Runnable free;
    int uses;

    Slab(long address, Runnable free) {
      this.address = address;
      this.free = free;
    }
  }

  private static final Map<String, Slab> BY_HANDLE = new HashMap<>();

  private Slabs() {}

  /** Takes over the allocation, unless this throws. */
  static synchronized Use export(DeviceContext context, long address) {
    String handle = HexFormat.of().formatHex(context.call(driver -> driver.exportMemory(address)));
    return use(handle, new Slab(address, () -> context.tidy(driver -> driver.free(address))));
  }

  static synchronized Use open(DeviceContext context, String handle) {
    Slab slab = BY_HANDLE.get(handle);
    if (slab == null) {
      long address = context.call(driver -> driver.openMemory(HexFormat.of().parseHex(handle)));
      slab = new Slab(address, () -> context.tidy(driver -> driver.closeMemory(address)));
    }
    return use(handle, slab);
  }

  /** For an address that lies in a slab in use. */
  static synchronized GpuTransport.IpcPlace locate(long address) {
    return BY_HANDLE.entrySet().stream()
        .map(slab -> new GpuTransport.IpcPlace(slab.getKey(), address - slab.getValue().address))
        .filter(place -> place.offset() >= 0)
        .min(Comparator.comparingLong(GpuTransport.IpcPlace::offset))
        .orElseThrow();
  }

  private static Use use(String handle, Slab slab) {
    BY_HANDLE.put(handle, slab);
    slab.uses++;
    return new Use(handle, slab.address, () -> release(handle, slab));
  }

  private static synchronized void release(String handle, Slab slab) {
    if (--slab.uses == 0) {
      BY_HANDLE.remove(handle);
      slab.free.run();
    }
  }
}

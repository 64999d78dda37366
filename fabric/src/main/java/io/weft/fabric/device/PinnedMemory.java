package io.weft.fabric.device;

import io.weft.fabric.StagingBuffer;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.StagingPool;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.NavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;

/** Page-locked host memory, which is all that a device can copy from and to by itself. */
public final class PinnedMemory {
  private static final long MOST_BYTES_FOR_JOBS = 64L << 20;

  private final DeviceContext context;

  /** From each allocation's first address to that after its last. */
  private final NavigableMap<Long, Long> ranges = new ConcurrentSkipListMap<>();

  private final StagingPool forCopies = new StagingPool(this::allocate);
  private final StagingPool forJobs = new StagingPool(this::allocateWithinLimit);

  public PinnedMemory(DeviceContext context) {
    this.context = context;
  }

  /**
   * Page-locked only while little is: nothing makes the garbage collector free such memory soon.
   */
  public StagingBuffer lendToJob(int size) {
    return forJobs.borrow(size);
  }

  /** For one piece of a copy. The caller closes it. */
  StagingBuffer borrow(int size) {
    return forCopies.borrow(size);
  }

  boolean contains(ByteBuffer buffer) {
    if (!buffer.isDirect()) {
      return false;
    }
    long address = HostWindow.addressOf(buffer);
    Map.Entry<Long, Long> range = ranges.floorEntry(address);
    return range != null && address + buffer.remaining() <= range.getValue();
  }

  /** The garbage collector frees it, so a buffer that a job kept can never dangle. */
  ByteBuffer allocate(int size) {
    long address = context.call(driver -> driver.allocatePinned(size));
    ranges.put(address, address + size);
    try (HostWindow memory = new HostWindow(address, size, freeing(context, ranges, address))) {
      return memory.view(0, size);
    }
  }

  private synchronized ByteBuffer allocateWithinLimit(int size) {
    long pinned =
        ranges.entrySet().stream().mapToLong(range -> range.getValue() - range.getKey()).sum();
    return pinned + size <= MOST_BYTES_FOR_JOBS ? allocate(size) : ByteBuffer.allocateDirect(size);
  }

  /** Static, since a reference to the pool would keep its buffers reachable for ever. */
  private static Runnable freeing(DeviceContext context, Map<Long, Long> ranges, long address) {
    return () -> {
      ranges.remove(address);
      context.tidy(driver -> driver.freePinned(address));
    };
  }
}

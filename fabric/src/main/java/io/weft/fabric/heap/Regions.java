package io.weft.fabric.heap;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Sizes;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.MemorySource;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** The regions of one rank, in host or device memory, kept within a budget. */
public final class Regions implements AutoCloseable {
  /** Hears of each region before anything is stored in it, and again before it is closed. */
  public interface Listener {
    void committed(Region region);

    void retiring(Region region);
  }

  private static final long PAGE = 4096;

  private final MemorySource source;
  private final MemoryBudget budget;
  private final Listener listener;
  private final boolean onDevice;

  /** These two are for both kinds of memory. */
  private final Map<Integer, Region> live;

  private final AtomicInteger lastId;
  private final AtomicLong committedBytes = new AtomicLong();

  private boolean closed;

  public Regions(MemorySource source, MemoryBudget budget, Listener listener) {
    this.source = source;
    this.budget = budget;
    this.listener = listener;
    this.onDevice = false;
    this.live = new ConcurrentHashMap<>();
    this.lastId = new AtomicInteger();
  }

  private Regions(MemorySource source, MemoryBudget budget, Regions host) {
    this.source = source;
    this.budget = budget;
    this.listener = host.listener;
    this.onDevice = true;
    this.live = host.live;
    this.lastId = host.lastId;
  }

  /**
   * The same rank's regions on a device, which {@link #window} finds too. The caller closes them.
   */
  public Regions onDevice(MemorySource device, MemoryBudget deviceBudget) {
    return new Regions(device, deviceBudget, this);
  }

  /** Commits about {@code preferred} bytes, or as few as {@code needed} where memory is short. */
  synchronized Region commit(long needed, long preferred) throws HeapFullException {
    requireOpen();
    long least = wholePages(Math.min(needed, Long.MAX_VALUE - PAGE) + PAGE - 1);
    long left = budget.limit() - committedBytes.get();
    if (least > left) {
      throw full(
          HeapFullException.Limit.BUDGET,
          (onDevice ? "the device heap" : "the heap")
              + " has reached its limit of "
              + Sizes.format(budget.limit()));
    }
    long headroom = budget.headroom();
    if (least > headroom) {
      throw full(
          HeapFullException.Limit.HEADROOM,
          "the host or container has no memory to spare beyond the heap's "
              + Sizes.format(committedBytes.get()));
    }
    long size = Math.max(least, wholePages(Math.min(preferred, Math.min(left, headroom))));
    Window memory = commitUpTo(least, size);
    return add(new Region(lastId.incrementAndGet(), memory, memory.size(), onDevice, this));
  }

  /** Offers memory that the caller owns. It is outside the budget. */
  synchronized Region adopt(Window memory) {
    requireOpen();
    return add(
        new Region(lastId.incrementAndGet(), memory, /* committedBytes= */ 0, onDevice, this));
  }

  boolean isOnDevice() {
    return onDevice;
  }

  long limit() {
    return budget.limit();
  }

  private Region add(Region region) {
    live.put(region.id(), region);
    committedBytes.addAndGet(region.committedBytes());
    try {
      listener.committed(region);
    } catch (RuntimeException e) {
      retire(region);
      throw e;
    }
    return region;
  }

  private void requireOpen() {
    if (closed) {
      throw new FabricException("the heap is closed");
    }
  }

  private HeapFullException full(HeapFullException.Limit limit, String reason) {
    return new HeapFullException(limit, reason, budget.remedy(limit));
  }

  private Window commitUpTo(long least, long size) throws HeapFullException {
    try {
      return source.commit(size);
    } catch (FabricException e) {
      if (size == least) {
        throw full(HeapFullException.Limit.SOURCE, String.valueOf(e.getMessage()));
      }
      return commitUpTo(least, Math.max(least, wholePages(size / 4)));
    }
  }

  void abandon(Region region) {
    source.abandon(region.memory());
    retire(region);
  }

  synchronized void retire(Region region) {
    if (live.remove(region.id()) != null) {
      try {
        listener.retiring(region);
      } finally {
        region.memory().close();
        committedBytes.addAndGet(-region.committedBytes());
      }
    }
  }

  public boolean isOnDevice(int regionId) {
    Region region = live.get(regionId);
    return region != null && region.onDevice();
  }

  /** The memory of a live region. */
  public Window window(int regionId) {
    Region region = live.get(regionId);
    if (region == null) {
      throw new RegionGoneException("region " + regionId + " is retired");
    }
    return region.memory();
  }

  public long committedBytes() {
    return committedBytes.get();
  }

  @Override
  public synchronized void close() {
    closed = true;
    List.copyOf(live.values()).stream()
        .filter(region -> region.home().equals(this))
        .forEach(this::retire);
  }

  private static long wholePages(long bytes) {
    return bytes & -PAGE;
  }
}

package io.weft.fabric.heap;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.memory.Window;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * A thread-safe allocator over a rank's regions.
 *
 * <p>A fresh page costs about ten times a recycled one, so freed space is always used before the
 * heap grows, and an empty region is retired only after it has been idle for a while. Older regions
 * are filled first, which lets the newer ones drain. Blocks are not zeroed.
 */
public final class Heap {
  /** A cache line, and what Arrow recommends. */
  public static final int ALIGNMENT = 64;

  /** What CUDA's allocator gives, and DLPack asks for. */
  private static final int DEVICE_ALIGNMENT = 256;

  /** Other libraries want the rest of the device, and its fresh pages are cheap. */
  private static final long MAX_DEVICE_REGION = 64L << 20;

  private static final long MIN_REGION = 8L << 20;
  private static final long MAX_REGION = 512L << 20;

  private static final class Arena {
    final Region region;
    final FreeExtents free;
    long lastFreedNanos = System.nanoTime();

    Arena(Region region) {
      this.region = region;
      this.free = new FreeExtents(region.size());
    }
  }

  /** Gives up heap memory that can be had again another way, such as from disk. */
  @FunctionalInterface
  public interface Evictor {
    /** Returns false if there was nothing left to give up. */
    boolean evictSome();
  }

  /** What an eviction costs. Every allocation tries the cheaper kinds first. */
  public enum Cost {
    /** Memory that nothing needs any more. */
    GARBAGE,
    /** A copy that can be fetched again. */
    COPY,
    /** Map output goes to disk. */
    SHUFFLE_SPILL,
    /** A job's idle value goes to disk, and must come back to be read. */
    VALUE_SPILL,
    /** The JVM pauses to collect garbage. Only data that has nowhere else to go asks for that. */
    COLLECTION
  }

  /** Takes heap memory in some way. */
  public interface Attempt<T> {
    T run() throws HeapFullException;
  }

  private final Regions regions;
  private final Map<Cost, List<Evictor>> evictors = new ConcurrentSkipListMap<>();

  /** Held while committing, which is slow, so that frees and recycled allocations go on. */
  private final Object growthLock = new Object();

  private final Map<Integer, Arena> arenas = new LinkedHashMap<>();
  private long usedBytes;

  public Heap(Regions regions) {
    this.regions = regions;
  }

  /** Evicts nothing. The caller must {@link #free} the block. */
  public Block allocate(long size) throws HeapFullException {
    if (size <= 0 || size > Long.MAX_VALUE - DEVICE_ALIGNMENT) {
      throw new IllegalArgumentException("cannot allocate " + size + " bytes");
    }
    long aligned = blockSize(size);
    Block block = recycle(aligned);
    if (block != null) {
      return block;
    }
    synchronized (growthLock) {
      block = recycle(aligned);
      return block != null ? block : allocateIn(grow(aligned), aligned);
    }
  }

  /** As {@link #allocate}, for data that cannot spill: it takes the place of data that can. */
  public Block allocateEvicting(long size) throws HeapFullException {
    return evicting(size, () -> allocate(size), this::evictAny);
  }

  /** For data that could go elsewhere. It spills shuffles only by its own {@code shuffles}. */
  public <T> T makingRoom(long size, Attempt<T> attempt, Evictor shuffles)
      throws HeapFullException {
    return evicting(
        size,
        attempt,
        () ->
            evict(Cost.GARBAGE)
                || evict(Cost.COPY)
                || shuffles.evictSome()
                || evict(Cost.VALUE_SPILL));
  }

  /**
   * Commits zeroed memory that is never used for anything else, so that a peer's late put can harm
   * nothing. The caller must {@link Region#retire} it.
   */
  public Region commitDedicated(long size) throws HeapFullException {
    return evicting(size, () -> commit(size, size), this::evictAny);
  }

  /** Offers the caller's own memory to peers, until {@link Region#retire} closes the window. */
  public Region adopt(Window memory) {
    return regions.adopt(memory);
  }

  public void addEvictor(Cost cost, Evictor evictor) {
    evictors.computeIfAbsent(cost, unused -> new CopyOnWriteArrayList<>()).add(evictor);
  }

  /** The most that the rank may commit. */
  public long limit() {
    return regions.limit();
  }

  private boolean evictAny() {
    return evictors.keySet().stream().anyMatch(this::evict);
  }

  private boolean evict(Cost cost) {
    return evictors.getOrDefault(cost, List.of()).stream().anyMatch(Evictor::evictSome);
  }

  private <T> T evicting(long size, Attempt<T> attempt, Evictor evictor) throws HeapFullException {
    while (true) {
      try {
        return attempt.run();
      } catch (HeapFullException full) {
        if (size > regions.limit()) {
          throw full;
        }
        if (!evictor.evictSome()) {
          // Another thread may have got to the same garbage first.
          return attempt.run();
        }
      }
    }
  }

  /** Gives back all but the block's first {@code size} bytes. */
  public synchronized void shrink(Block block, long size) {
    Objects.checkFromIndexSize(0, size, block.size());
    long kept = blockSize(size);
    long released = block.size() - kept;
    if (released > 0) {
      Arena arena = requireNonNull(arenas.get(block.regionId()));
      block.resize(kept);
      arena.free.giveBack(block.offset() + kept, released);
      arena.lastFreedNanos = System.nanoTime();
      usedBytes -= released;
    }
  }

  /** Freeing twice is harmless. */
  public void free(Block block) {
    shrink(block, 0);
  }

  /** Retires the regions that have been empty for {@code idleTime}; returns whether any were. */
  public boolean retireIdle(Duration idleTime) {
    List<Arena> idle = new ArrayList<>();
    synchronized (this) {
      long now = System.nanoTime();
      for (Arena arena : arenas.values()) {
        if (arena.free.isAllFree() && now - arena.lastFreedNanos >= idleTime.toNanos()) {
          idle.add(arena);
        }
      }
      idle.forEach(arena -> arenas.remove(arena.region.id()));
    }
    idle.forEach(arena -> regions.retire(arena.region));
    return !idle.isEmpty();
  }

  /**
   * Retires regions of about {@code bytes} together, evicting what it must and can to empty them.
   */
  public void giveBack(long bytes) {
    long target = regions.committedBytes() - bytes;
    do {
      retireIdle(Duration.ZERO);
    } while (regions.committedBytes() > target && evictAny());
  }

  public synchronized long usedBytes() {
    return usedBytes;
  }

  private synchronized @Nullable Block recycle(long size) {
    for (Arena arena : arenas.values()) {
      long offset = arena.free.take(size);
      if (offset != FreeExtents.NONE) {
        usedBytes += size;
        return new Block(this, arena.region, offset, size);
      }
    }
    return null;
  }

  private Region grow(long needed) throws HeapFullException {
    // Growing by a quarter keeps both the region count and the unused part small.
    long quarter = regions.committedBytes() / 4 & -MIN_REGION;
    return commit(
        needed,
        Math.max(
            MIN_REGION, Math.min(quarter, regions.isOnDevice() ? MAX_DEVICE_REGION : MAX_REGION)));
  }

  private Region commit(long needed, long preferred) throws HeapFullException {
    try {
      return regions.commit(needed, preferred);
    } catch (HeapFullException full) {
      // Empty regions that are each too small may be what holds the budget.
      if (!retireIdle(Duration.ZERO)) {
        throw full;
      }
      return regions.commit(needed, preferred);
    }
  }

  private synchronized Block allocateIn(Region fresh, long size) {
    Arena arena = new Arena(fresh);
    arenas.put(fresh.id(), arena);
    usedBytes += size;
    return new Block(this, fresh, arena.free.take(size), size);
  }

  private long blockSize(long size) {
    return regions.isOnDevice() ? alignOnDevice(size) : align(size);
  }

  public static long alignOnDevice(long size) {
    return (size + DEVICE_ALIGNMENT - 1) & -DEVICE_ALIGNMENT;
  }

  /** What a block of this size takes on the host. */
  public static long align(long size) {
    return (size + ALIGNMENT - 1) & -ALIGNMENT;
  }
}

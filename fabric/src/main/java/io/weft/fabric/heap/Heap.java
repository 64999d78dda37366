package io.weft.fabric.heap;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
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

  private final Regions regions;

  /** Held while committing, which is slow, so that frees and recycled allocations go on. */
  private final Object growthLock = new Object();

  private final Map<Integer, Arena> arenas = new LinkedHashMap<>();
  private long usedBytes;

  public Heap(Regions regions) {
    this.regions = regions;
  }

  /** The caller must {@link #free} the block. */
  public Block allocate(long size) throws HeapFullException {
    if (size <= 0 || size > Long.MAX_VALUE - ALIGNMENT) {
      throw new IllegalArgumentException("cannot allocate " + size + " bytes");
    }
    long aligned = align(size);
    Block block = recycle(aligned);
    if (block != null) {
      return block;
    }
    synchronized (growthLock) {
      block = recycle(aligned);
      return block != null ? block : allocateIn(grow(aligned), aligned);
    }
  }

  /** Gives back all but the block's first {@code size} bytes. */
  public synchronized void shrink(Block block, long size) {
    Objects.checkFromIndexSize(0, size, block.size());
    long kept = align(size);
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

  public synchronized long usedBytes() {
    return usedBytes;
  }

  private synchronized @Nullable Block recycle(long size) {
    for (Arena arena : arenas.values()) {
      long offset = arena.free.take(size);
      if (offset != FreeExtents.NONE) {
        usedBytes += size;
        return new Block(arena.region, offset, size);
      }
    }
    return null;
  }

  private Region grow(long needed) throws HeapFullException {
    // Growing by a quarter keeps both the region count and the unused part small.
    long quarter = regions.committedBytes() / 4 & -MIN_REGION;
    long preferred = Math.max(MIN_REGION, Math.min(quarter, MAX_REGION));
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
    return new Block(fresh, arena.free.take(size), size);
  }

  private static long align(long size) {
    return (size + ALIGNMENT - 1) & -ALIGNMENT;
  }
}

package io.weft.fabric.heap;

import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;

/** The free space of one region: best fit, with neighbours merged. Not thread-safe. */
public final class FreeExtents {
  public static final long NONE = -1;

  private record Extent(long offset, long size) implements Comparable<Extent> {
    @Override
    public int compareTo(Extent other) {
      int order = Long.compare(size, other.size);
      return order != 0 ? order : Long.compare(offset, other.offset);
    }
  }

  private final long capacity;
  private final NavigableMap<Long, Extent> byOffset = new TreeMap<>();
  private final NavigableSet<Extent> bySize = new TreeSet<>();

  public FreeExtents(long capacity) {
    this.capacity = capacity;
    add(0, capacity);
  }

  /** Returns the offset, or {@link #NONE}. */
  public long take(long size) {
    Extent fit = bySize.ceiling(new Extent(0, size));
    if (fit == null) {
      return NONE;
    }
    remove(fit);
    if (fit.size() > size) {
      add(fit.offset() + size, fit.size() - size);
    }
    return fit.offset();
  }

  public void giveBack(long offset, long size) {
    long start = offset;
    long end = offset + size;
    Map.Entry<Long, Extent> before = byOffset.lowerEntry(offset);
    if (before != null && before.getKey() + before.getValue().size() == offset) {
      start = before.getKey();
      remove(before.getValue());
    }
    Extent after = byOffset.get(end);
    if (after != null) {
      end += after.size();
      remove(after);
    }
    add(start, end - start);
  }

  boolean isAllFree() {
    return !bySize.isEmpty() && bySize.last().size() == capacity;
  }

  private void add(long offset, long size) {
    Extent extent = new Extent(offset, size);
    byOffset.put(offset, extent);
    bySize.add(extent);
  }

  private void remove(Extent extent) {
    byOffset.remove(extent.offset());
    bySize.remove(extent);
  }
}

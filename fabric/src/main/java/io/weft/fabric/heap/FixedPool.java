package io.weft.fabric.heap;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.Sizes;
import io.weft.fabric.memory.Window;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** Cuts regions from memory that a transport allocates once, and exports as a whole. */
public final class FixedPool {
  /** Makes the window on a piece of the memory. */
  @FunctionalInterface
  public interface Cutter {
    /** If this throws, it has not run {@code release} and never will. */
    Window cut(long offset, long size, Runnable release);
  }

  private final String name;
  private final long capacity;
  private final Cutter cutter;
  private final FreeExtents free;
  private final Map<Window, Long> offsets = new HashMap<>();
  private final Set<Long> abandoned = new HashSet<>();

  /** {@code name} begins a sentence. */
  public FixedPool(String name, long capacity, Cutter cutter) {
    this.name = name;
    this.capacity = capacity;
    this.cutter = cutter;
    this.free = new FreeExtents(capacity);
  }

  public long capacity() {
    return capacity;
  }

  /** As {@link io.weft.fabric.transport.MemorySource#commit}; {@code zero} gets the window. */
  public Window commit(long size, Consumer<Window> zero) {
    long offset = take(size);
    Window window;
    try {
      window = cutter.cut(offset, size, () -> giveBack(offset, size));
    } catch (RuntimeException e) {
      giveBack(offset, size);
      throw e;
    }
    try {
      zero.accept(window);
    } catch (RuntimeException e) {
      window.close();
      throw e;
    }
    synchronized (this) {
      offsets.put(window, offset);
    }
    return window;
  }

  /** See {@link io.weft.fabric.transport.MemorySource#abandon}. */
  public synchronized void abandon(Window window) {
    offsetOf(window).ifPresent(abandoned::add);
  }

  /** Empty for a window that is not from this pool. */
  public synchronized Optional<Long> offsetOf(Window window) {
    return Optional.ofNullable(offsets.get(window));
  }

  private synchronized long take(long size) {
    long offset = free.take(size);
    if (offset == FreeExtents.NONE) {
      throw new FabricException(name + " has no more room in its " + Sizes.format(capacity));
    }
    return offset;
  }

  private synchronized void giveBack(long offset, long size) {
    offsets.values().remove(offset);
    if (!abandoned.remove(offset)) {
      free.giveBack(offset, size);
    }
  }
}

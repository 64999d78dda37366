package io.weft.fabric.heap;

import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Window;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * Issues {@link Guard}s. Their words have regions of their own that are never retired or used for
 * data, so no stored byte can pass for a generation.
 */
public final class GuardTable {
  private static final long PAGE_SIZE = 64 << 10;

  private final Regions regions;
  private final Deque<Guard> revoked = new ArrayDeque<>();
  private @Nullable Region page;
  private long nextOffset;
  private long lastGeneration;

  public GuardTable(Regions regions) {
    this.regions = regions;
  }

  public synchronized Guard issue() throws HeapFullException {
    Guard guard;
    Guard old = revoked.poll();
    if (old != null) {
      guard = new Guard(old.regionId(), old.offset(), ++lastGeneration);
    } else {
      if (page == null || nextOffset == page.size()) {
        page = regions.commit(Long.BYTES, PAGE_SIZE);
        nextOffset = 0;
      }
      guard = new Guard(page.id(), nextOffset, ++lastGeneration);
      nextOffset += Long.BYTES;
    }
    regions.window(guard.regionId()).putSignal(guard.offset(), guard.generation());
    return guard;
  }

  /** Call this before freeing what the guard covers. Revoking twice is harmless. */
  public synchronized void revoke(Guard guard) {
    try {
      Window words = regions.window(guard.regionId());
      if (words.getSignal(guard.offset()) == guard.generation()) {
        // Pairs with the getSignal in Peer.isIntact.
        words.putSignal(guard.offset(), 0);
        revoked.push(guard);
      }
    } catch (RegionGoneException e) {
      // The rank has left, so its memory is never written again.
    }
  }
}

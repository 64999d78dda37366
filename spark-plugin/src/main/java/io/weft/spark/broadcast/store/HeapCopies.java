package io.weft.spark.broadcast.store;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Fabric;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The broadcasts in this process's heap. They are a cache: one that has no lease makes way when the
 * heap is full, or when broadcasts hold more than half of it.
 */
final class HeapCopies {

  /** {@code backUp} makes sure that its bytes can be had again, or else throws. */
  private record Copy(Set<Tier> tiers, Runnable backUp) {}

  private static final Logger LOG = LoggerFactory.getLogger(HeapCopies.class);

  /** Readers end their leases a moment after their tasks. */
  private static final Duration LEASE_WAIT = Duration.ofSeconds(1);

  private final Heap heap;
  private final FirstTier device;
  private final Leases leases;

  private final Map<ObjectId, Copy> copies = new ConcurrentHashMap<>();

  /** On the host, of copies that are not freed yet, released or not. */
  private final AtomicLong heldBytes = new AtomicLong();

  HeapCopies(Fabric fabric, FirstTier device, Leases leases) {
    this.device = device;
    this.heap = fabric.heap();
    this.leases = leases;

    heap.addEvictor(() -> evictIdlest(Tier.HOST, /* spared= */ 0));
    fabric.addDeviceEvictor(() -> evictIdlest(Tier.DEVICE, /* spared= */ 0));
    fabric.onUpkeep(this::trim);
  }

  /** The caller closes it. */
  Draft newDraft(long expectedLength, Reading reading) {
    FirstTier first = reading == Reading.COPIED ? device : FirstTier.NONE;
    return new Draft(
        size -> {
          Optional<Block> preferred = first.allocate(size);
          return preferred.isPresent() ? preferred.get() : allocate(size);
        },
        expectedLength);
  }

  /** Takes the draft's memory, which is freed when anyone releases the object. */
  ObjectId publish(Draft draft, Runnable backUp) {

    List<Extent> extents = new ArrayList<>();
    List<Block> blocks = draft.take(extents);
    long length =
        blocks.stream().filter(block -> block.tier() == Tier.HOST).mapToLong(Block::size).sum();
    AtomicReference<@Nullable ObjectId> published = new AtomicReference<>();
    heldBytes.addAndGet(length);
    ObjectId id =
        leases.publish(
            new Contents(new byte[0], extents),
            () -> {
              blocks.forEach(Block::free);
              heldBytes.addAndGet(-length);
              copies.remove(requireNonNull(published.get()));
            });
    published.set(id);
    copies.put(id, new Copy(blocks.stream().map(Block::tier).collect(Collectors.toSet()), backUp));
    return id;
  }

  private Block allocate(long size) throws HeapFullException {
    long start = System.nanoTime();
    while (true) {
      long held = heldBytes.get();
      try {
        return heap.allocateEvicting(size);
      } catch (HeapFullException full) {
        if (held == 0 || size > heap.limit() || System.nanoTime() - start > LEASE_WAIT.toNanos()) {
          throw full;
        }
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(20));
      }
    }
  }

  /** The latest stays whatever its size, as the next job probably wants it. */
  private void trim() {
    boolean evicted = true;
    while (evicted && heldBytes.get() > heap.limit() / 2) {
      evicted = evictIdlest(Tier.HOST, /* spared= */ 1);
    }
  }

  private boolean evictIdlest(Tier tier, int spared) {
    Map<ObjectId, Duration> idle = new HashMap<>();
    copies.forEach(
        (id, copy) ->
            leases
                .idleTime(id)
                .filter(time -> copy.tiers().contains(tier))
                .ifPresent(time -> idle.put(id, time)));
    if (idle.size() <= spared) {
      return false;
    }
    ObjectId idlest = Collections.max(idle.entrySet(), Map.Entry.comparingByValue()).getKey();
    Copy copy = copies.get(idlest);
    try {
      if (copy != null) {
        copy.backUp().run();
        leases.release(idlest);
      }
      return true;
    } catch (RuntimeException e) {
      LOG.warn("Weft cannot move a broadcast out of its heap", e);
      return false;
    }
  }
}

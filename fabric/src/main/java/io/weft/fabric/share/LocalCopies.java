package io.weft.fabric.share;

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
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The copies of shared objects in this rank's heap. They are a cache: one that has no lease makes
 * way when the heap is full, or when copies hold more than half of it.
 */
public final class LocalCopies {

  /** {@code backUp} makes sure that its bytes can be had again, or else throws. */
  private record Copy(Set<Tier> tiers, Runnable backUp) {}

  private static final System.Logger LOG = System.getLogger(LocalCopies.class.getName());

  private final Heap heap;

  private final Leases leases;

  private final Map<ObjectId, Copy> copies = new ConcurrentHashMap<>();

  /** On the host, of copies that are not freed yet, released or not. */
  private final AtomicLong heldBytes = new AtomicLong();

  private final AtomicLong evictions = new AtomicLong();

  public LocalCopies(Fabric fabric, Leases leases) {
    this.heap = fabric.heap();
    this.leases = leases;

    heap.addEvictor(Heap.Cost.COPY, () -> evictIdlest(Tier.HOST, /* spared= */ 0));
    fabric.addDeviceEvictor(Heap.Cost.COPY, () -> evictIdlest(Tier.DEVICE, /* spared= */ 0));
    fabric.onUpkeep(this::trim);
  }

  /** The caller closes it. Where copies fill the heap, it waits so long for their leases to end. */
  public Draft newDraft(long expectedLength, FirstTier first, Duration leaseWait) {
    return new Draft(
        size -> {
          Optional<Block> preferred = first.allocate(size);
          return preferred.isPresent() ? preferred.get() : allocate(size, leaseWait);
        },
        expectedLength);
  }

  /**
   * Takes the draft's memory, which is freed when anyone releases the object.
   *
   * @param describe gets the extents that the draft filled
   */
  public ObjectId publish(Draft draft, Function<List<Extent>, Contents> describe, Runnable backUp) {

    List<Extent> extents = new ArrayList<>();
    List<Block> blocks = draft.take(extents);
    long length =
        blocks.stream().filter(block -> block.tier() == Tier.HOST).mapToLong(Block::size).sum();
    AtomicReference<@Nullable ObjectId> published = new AtomicReference<>();
    heldBytes.addAndGet(length);
    ObjectId id =
        leases.publish(
            describe.apply(extents),
            () -> {
              blocks.forEach(Block::free);
              heldBytes.addAndGet(-length);
              copies.remove(requireNonNull(published.get()));
            });
    published.set(id);
    copies.put(id, new Copy(blocks.stream().map(Block::tier).collect(Collectors.toSet()), backUp));
    return id;
  }

  /** For a copy that was made on a device, and can be made again. */
  public ObjectId publishOnDevice(Contents contents, Runnable free) {
    AtomicReference<@Nullable ObjectId> published = new AtomicReference<>();
    ObjectId id =
        leases.publish(
            contents,
            () -> {
              free.run();
              copies.remove(requireNonNull(published.get()));
            });
    published.set(id);
    copies.put(id, new Copy(Set.of(Tier.DEVICE), () -> {}));
    return id;
  }

  /** Frees idle copies until a device's heap holds no more than that. */
  public void trimOnDevice(Heap device, long bytes) {
    boolean evicted = true;
    while (evicted && device.usedBytes() > bytes) {
      evicted = evictIdlest(Tier.DEVICE, /* spared= */ 0);
    }
  }

  private Block allocate(long size, Duration leaseWait) throws HeapFullException {
    long start = System.nanoTime();
    while (true) {
      long held = heldBytes.get();
      try {
        return heap.allocateEvicting(size);
      } catch (HeapFullException full) {
        if (held == 0 || size > heap.limit() || System.nanoTime() - start > leaseWait.toNanos()) {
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

  /**
   * A copy that is being backed up has a lease, so another thread waits to see the room it frees.
   */
  private boolean evictIdlest(Tier tier, int spared) {
    long before = evictions.get();
    synchronized (evictions) {
      return evictions.get() != before || evictOne(tier, spared);
    }
  }

  private boolean evictOne(Tier tier, int spared) {
    List<ObjectId> idle =
        leases.idlestFirst(
            copies.entrySet().stream()
                .filter(copy -> copy.getValue().tiers().contains(tier))
                .map(Map.Entry::getKey)
                .toList());
    if (idle.size() <= spared) {
      return false;
    }
    ObjectId idlest = idle.get(0);
    Copy copy = copies.get(idlest);
    try {
      if (copy != null) {
        copy.backUp().run();
        leases.release(idlest);
        evictions.incrementAndGet();
      }
      return true;
    } catch (RuntimeException e) {
      LOG.log(System.Logger.Level.WARNING, "Weft cannot move a copy out of its heap", e);
      return false;
    }
  }
}

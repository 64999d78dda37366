package io.weft.spark.python;

import io.weft.arrow.share.BatchId;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.share.Draft;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SharedObjects;
import io.weft.spark.report.Fallback;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/**
 * Copies of batches that this host cannot map, one for all of its processes. One that has no lease
 * goes when the heap needs room, or after a while, and any goes with its original.
 */
final class FetchedCopies {
  private static final Duration LONGEST_IDLE = Duration.ofMinutes(10);
  private static final int CHECKS_PER_ROUND = 64;
  private static final byte[] PADDING = new byte[Heap.ALIGNMENT];

  private record Copy(ObjectId original, ObjectId id) {}

  private final SharedMemory memory;
  private final Consumer<Fallback> fallbacks;
  private final Queue<Copy> own = new ConcurrentLinkedQueue<>();
  private final AtomicLong fetchedBytes = new AtomicLong();

  FetchedCopies(SharedMemory memory, Consumer<Fallback> fallbacks) {
    this.memory = memory;
    this.fallbacks = fallbacks;
    memory.fabric().onUpkeep(this::check);
  }

  /** A lease on the host's copy, which the caller closes; empty if there can be none. */
  Optional<Lease> lease(BatchId id, Lease original) {
    SharedObjects.Lookup lookup =
        memory
            .objects()
            .acquire(
                key(id.object()),
                SharedObjects.patienceFor(id.sizeInBytes()),
                /* wantsSource= */ false,
                () -> {});
    if (lookup instanceof SharedObjects.Found found) {
      return Optional.of(found.lease());
    }
    if (!(lookup instanceof SharedObjects.Claim claim)) {
      return privateCopy(
          "the neighbour that fetches the host's is too slow", "look for a paused executor");
    }
    try (claim) {
      ObjectId copy = fetch(original);
      own.add(new Copy(id.object(), copy));
      return Optional.of(claim.publish(copy));
    } catch (Draft.NoRoomException e) {
      return privateCopy(e.full().reason(), e.full().remedy());
    } catch (ObjectReleasedException evictedAtOnce) {
      try (Lease again = memory.leases().take(id.object())) {
        return lease(id, again);
      }
    }
  }

  long fetchedBytes() {
    return fetchedBytes.get();
  }

  private static String key(ObjectId original) {
    return "copy " + original;
  }

  private Optional<Lease> privateCopy(String reason, String remedy) {
    fallbacks.accept(
        new Fallback(
            "some Python values", "each reader gets a copy of its own, since " + reason, remedy));
    return Optional.empty();
  }

  private ObjectId fetch(Lease original) {
    Contents wanted = ExportedBuffers.withoutRepeats(original.contents());
    long size = wanted.extents().stream().mapToLong(extent -> Heap.align(extent.length())).sum();
    try (Draft draft = memory.copies().newDraft(size, FirstTier.NONE, Duration.ZERO)) {
      for (Extent extent : wanted.extents()) {
        draft.write(original, extent);
        draft.write(PADDING, 0, (int) (Heap.align(extent.length()) - extent.length()));
      }
      original.verifyReads();
      fetchedBytes.addAndGet(size);
      return memory.copies().publish(draft, filled -> cutAlike(wanted, filled), () -> {});
    }
  }

  private static Contents cutAlike(Contents wanted, List<Extent> filled) {
    List<Extent> extents = new ArrayList<>();
    long position = 0;
    for (Extent extent : wanted.extents()) {
      extents.add(
          extent.length() == 0 ? Extent.EMPTY : filled.get(0).slice(position, extent.length()));
      position += Heap.align(extent.length());
    }
    return new Contents(wanted.description(), extents);
  }

  /** An original's owner may be slow to answer, so a later round sees what came of asking it. */
  @SuppressWarnings("FutureReturnValueIgnored") // one that cannot answer is asked again
  private void check() {
    Leases leases = memory.leases();
    for (int left = Math.min(CHECKS_PER_ROUND, own.size()); left > 0; left--) {
      Copy copy = own.element();
      if (!leases.isPublished(copy.id())
          || leases
              .idleTime(copy.id())
              .filter(idle -> idle.compareTo(LONGEST_IDLE) > 0)
              .isPresent()) {
        memory.objects().drop(key(copy.original()), copy.id());
      } else {
        leases
            .isGone(copy.original())
            .thenAccept(
                gone -> {
                  if (gone) {
                    leases.release(copy.id());
                  }
                });
        own.add(copy);
      }
      own.remove();
    }
  }
}

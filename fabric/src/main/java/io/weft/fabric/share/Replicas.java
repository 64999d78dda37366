package io.weft.fabric.share;

import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.rank.Fabric;
import java.time.Duration;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Copies of other ranks' objects, one for each domain. One that has no lease goes when its heap
 * needs room, or after a while, and any goes with its original.
 */
public final class Replicas {
  /** Makes the copies of one domain. */
  public interface Maker {
    String domain();

    Duration longestIdle();

    /**
     * Publishes one of this rank's {@link LocalCopies}. It ends the lease, by verifying its reads.
     */
    ObjectId copy(Lease original);
  }

  private static final int CHECKS_PER_ROUND = 64;

  private record Replica(
      SharedObjects.Slot slot, ObjectId original, ObjectId id, Duration longestIdle) {}

  private final Leases leases;
  private final SharedObjects objects;
  private final Queue<Replica> own = new ConcurrentLinkedQueue<>();

  Replicas(Fabric fabric, Leases leases, SharedObjects objects) {
    this.leases = leases;
    this.objects = objects;
    fabric.onUpkeep(this::check);
  }

  /**
   * A lease on the domain's copy, which the caller closes; empty if a neighbour is too slow at
   * making it.
   */
  public Optional<Lease> lease(ObjectId id, Lease original, Maker maker) {
    SharedObjects.Slot slot = new SharedObjects.Slot("copy " + id, maker.domain());
    long size = original.contents().extents().stream().mapToLong(Extent::length).sum();
    SharedObjects.Lookup lookup =
        objects.acquire(slot, SharedObjects.patienceFor(size), /* wantsSource= */ false, () -> {});
    if (lookup instanceof SharedObjects.Found found) {
      return Optional.of(found.lease());
    }
    if (!(lookup instanceof SharedObjects.Claim claim)) {
      return Optional.empty();
    }
    try (claim) {
      ObjectId copy = maker.copy(original);
      own.add(new Replica(slot, id, copy, maker.longestIdle()));
      return Optional.of(claim.publish(copy));
    } catch (ObjectReleasedException evictedAtOnce) {
      try (Lease again = leases.take(id)) {
        return lease(id, again, maker);
      }
    }
  }

  /** An original's owner may be slow to answer, so a later round sees what came of asking it. */
  @SuppressWarnings("FutureReturnValueIgnored") // one that cannot answer is asked again
  private void check() {
    for (int left = Math.min(CHECKS_PER_ROUND, own.size()); left > 0; left--) {
      Replica copy = own.element();
      if (!leases.isPublished(copy.id())
          || leases
              .idleTime(copy.id())
              .filter(idle -> idle.compareTo(copy.longestIdle()) > 0)
              .isPresent()) {
        objects.drop(copy.slot(), copy.id());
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

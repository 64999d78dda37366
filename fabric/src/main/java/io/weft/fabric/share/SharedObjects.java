package io.weft.fabric.share;

import io.weft.fabric.FabricException;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.share.SharedObjectDirectory.Kind;
import io.weft.fabric.share.SharedObjectDirectory.Reply;
import io.weft.fabric.share.SharedObjectDirectory.Request;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One copy of each keyed object for each memory domain: the ranks that can map each other's heaps.
 */
public final class SharedObjects {
  /** Where one copy is listed. Each GPU is a domain too. */
  public record Slot(String key, String domain) {}

  /** What {@link #acquire} gives. */
  public sealed interface Lookup {}

  /** The domain's copy. The caller closes the lease. */
  public record Found(ObjectId id, Lease lease) implements Lookup {}

  /** Another rank is still making it, or each copy turned out to be gone. */
  public record TimedOut() implements Lookup {}

  /** A neighbour may be paused, and stock Spark would not wait for it. */
  private static final Duration LEAST_PATIENCE = Duration.ofSeconds(60);

  private static final long SLOWEST_BYTES_PER_SECOND = 10 << 20;
  private static final Duration LONGEST_POLL = Duration.ofMillis(100);
  private static final int MOST_LOSSES = 4;

  private final Fabric fabric;
  private final Leases leases;
  private final Function<Request, Reply> directory;
  private final AtomicLong lastClaim = new AtomicLong();
  private final Set<Claim> open = ConcurrentHashMap.newKeySet();

  public SharedObjects(Fabric fabric, Leases leases, Function<Request, Reply> directory) {
    this.fabric = fabric;
    this.leases = leases;
    this.directory = directory;
    fabric.onUpkeep(() -> open.forEach(claim -> tell(Kind.RENEW, claim.slot, claim.number, null)));
  }

  /** How long to wait for a neighbour that is making a copy of this size. */
  public static Duration patienceFor(long bytes) {
    return LEAST_PATIENCE.plusSeconds(bytes / SLOWEST_BYTES_PER_SECOND);
  }

  /** A rank that shares memory with nobody is a domain of its own. */
  public String domain() {
    return fabric.memoryDomain().orElse("rank " + fabric.self().rank());
  }

  /** With {@code wantsSource}, a claim names a copy in another domain, if there is one. */
  public Lookup acquire(
      String key, Duration patience, boolean wantsSource, Runnable checkCancelled) {
    return acquire(new Slot(key, domain()), patience, wantsSource, checkCancelled);
  }

  /** As above, in another of this rank's domains. */
  public Lookup acquire(
      Slot slot, Duration patience, boolean wantsSource, Runnable checkCancelled) {
    long start = System.nanoTime();
    for (int losses = 0; losses < MOST_LOSSES; ) {
      // If the reply is lost, nobody renews this claim.
      long claim = lastClaim.incrementAndGet();
      Reply reply = ask(wantsSource ? Kind.ACQUIRE_WITH_SOURCE : Kind.ACQUIRE, slot, claim, null);
      Optional<ObjectId> object = reply.objects().stream().findAny();
      if (reply.status() == SharedObjectDirectory.Status.CLAIMED) {
        return new Claim(slot, claim, object);
      }
      if (object.isPresent()) {
        try {
          return new Found(object.get(), leases.take(object.get()));
        } catch (ObjectReleasedException | PeerLostException gone) {
          drop(slot, object.get());
          losses++;
        }
      } else {
        long waited = System.nanoTime() - start;
        pause(waited, checkCancelled);
        if (waited >= patience.toNanos()) {
          break;
        }
      }
    }
    return new TimedOut();
  }

  /** For one step of a wait that has lasted so long. */
  public static void pause(long waitedNanos, Runnable checkCancelled) {
    checkCancelled.run();
    if (Thread.currentThread().isInterrupted()) {
      throw new FabricException("interrupted while waiting for a shared object");
    }
    LockSupport.parkNanos(Math.min(waitedNanos / 8, LONGEST_POLL.toNanos()));
  }

  /** Gives up the domain's copy, if it is still this one. */
  public void drop(String key, ObjectId copy) {
    drop(new Slot(key, domain()), copy);
  }

  public void drop(Slot slot, ObjectId copy) {
    tell(Kind.DROP, slot, 0, copy);
  }

  /** Takes every domain's copy off the list, for the caller to release. Open leases stay valid. */
  public List<ObjectId> remove(String key) {
    return ask(Kind.REMOVE, new Slot(key, domain()), 0, null).objects();
  }

  private void tell(Kind kind, Slot slot, long claim, @Nullable ObjectId object) {
    ask(kind, slot, claim, object).objects().forEach(leases::release);
  }

  private Reply ask(Kind kind, Slot slot, long claim, @Nullable ObjectId object) {
    return directory.apply(
        new Request(kind, slot.key(), slot.domain(), fabric.self().rank(), claim, object));
  }

  /** The right to make the domain's copy. Closed without one, it passes to a waiter. */
  public final class Claim implements Lookup, AutoCloseable {
    private final Slot slot;
    private final long number;
    private final Optional<ObjectId> source;

    private Claim(Slot slot, long number, Optional<ObjectId> source) {
      this.slot = slot;
      this.number = number;
      this.source = source;
      open.add(this);
    }

    public Optional<ObjectId> source() {
      return source;
    }

    /**
     * Takes over one of this rank's objects, and leases it for the caller. It is released at once
     * if the key was removed meanwhile, or the claim has passed to another rank.
     */
    public Lease publish(ObjectId copy) {
      Lease lease = leases.take(copy);
      try {
        end(copy);
        return lease;
      } catch (RuntimeException e) {
        lease.close();
        leases.release(copy);
        throw e;
      }
    }

    @Override
    public void close() {
      end(null);
    }

    private void end(@Nullable ObjectId copy) {
      // Also in a task that was killed, since its neighbours are waiting.
      boolean interrupted = Thread.interrupted();
      try {
        if (open.remove(this)) {
          tell(Kind.PUBLISH, slot, number, copy);
        }
      } finally {
        if (interrupted) {
          Thread.currentThread().interrupt();
        }
      }
    }
  }
}

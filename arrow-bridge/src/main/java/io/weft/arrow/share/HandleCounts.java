package io.weft.arrow.share;

import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.memory.Daemons;
import io.weft.fabric.memory.Garbage;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Releases a task's batch once no handle to it can exist. Handles are followed in the process that
 * shared it, and in task results to the driver. One that is written anywhere else, such as a
 * closure, a shuffle or bytes, can come back at any time, so its claim never ends.
 */
public final class HandleCounts {
  /** Where the calling thread is in the life of a task's result. */
  public interface Results {
    boolean isSending();

    boolean isReceiving();
  }

  /** Keeps a batch for as long as a handle refers to it. */
  public static final class Claim {
    private final AtomicBoolean endless;

    private Claim(AtomicBoolean endless) {
      this.endless = endless;
    }

    /** For a handle that is no longer followed. */
    public void neverEnd() {
      endless.set(true);
    }
  }

  /** Ending a claim waits for its owner, which a cleaner must not. */
  private static final Executor ENDING =
      new ThreadPoolExecutor(
          0, 1, 10, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Daemons.named("weft-handles"));

  /** Each claim on a batch is an empty object of its owner's, which any process can release. */
  private record Counted(WeakReference<Claim> local, AtomicInteger count, Queue<ObjectId> claims) {}

  private final Leases leases;
  private final Map<ObjectId, Counted> own = new ConcurrentHashMap<>();
  private volatile @Nullable Results results;

  HandleCounts(Leases leases) {
    this.leases = leases;
  }

  public void follow(Results taskResults) {
    results = taskResults;
  }

  /** For a batch that this process has just shared. {@code handle} makes its first handle. */
  public <T> T count(ObjectId batch, Supplier<T> handle) {
    Claim claim = new Claim(new AtomicBoolean());
    Counted counted =
        new Counted(new WeakReference<>(claim), new AtomicInteger(), new ConcurrentLinkedQueue<>());
    own.put(batch, counted);
    endWhenCollected(claim, add(batch, counted));
    try {
      return handle.get();
    } finally {
      Reference.reachabilityFence(claim);
    }
  }

  /** What this process's handles to one of its own batches share. */
  public Optional<Claim> localClaim(ObjectId batch) {
    return Optional.ofNullable(own.get(batch)).map(counted -> counted.local().get());
  }

  /** For a handle that is being serialized: a new claim to go with it, if it is in a result. */
  public Optional<ObjectId> send(ObjectId batch, Claim claim) {
    Counted counted = own.get(batch);
    Results now = results;
    if (counted != null && now != null && now.isSending()) {
      return Optional.of(add(batch, counted));
    }
    claim.neverEnd();
    return Optional.empty();
  }

  /** Empty unless this is the one time that Spark deserializes that result. */
  public Optional<Claim> receive(ObjectId sent) {
    Results now = results;
    if (now == null || !now.isReceiving()) {
      return Optional.empty();
    }
    Claim claim = new Claim(new AtomicBoolean());
    endWhenCollected(claim, sent);
    return Optional.of(claim);
  }

  /** For a batch that has been freed. */
  void end(ObjectId batch) {
    Counted counted = own.remove(batch);
    if (counted != null) {
      counted.claims().forEach(leases::release);
    }
  }

  private ObjectId add(ObjectId batch, Counted counted) {
    counted.count().incrementAndGet();
    ObjectId claim =
        leases.publish(
            Contents.NONE,
            () -> {
              if (counted.count().decrementAndGet() == 0) {
                leases.release(batch);
              }
            });
    counted.claims().add(claim);
    return claim;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // it fails only once Weft has stopped
  private void endWhenCollected(Claim claim, ObjectId id) {
    AtomicBoolean endless = claim.endless;
    Garbage.whenCollected(
        claim,
        () -> {
          if (!endless.get()) {
            CompletableFuture.runAsync(() -> leases.release(id), ENDING);
          }
        });
  }
}

package io.weft.spark.broadcast.store;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.DeviceFailureException;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.NoRouteException;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.transport.Liveness;
import io.weft.spark.broadcast.store.DeskMessages.Kind;
import io.weft.spark.broadcast.store.DeskMessages.Reply;
import io.weft.spark.broadcast.store.DeskMessages.Request;
import io.weft.spark.broadcast.store.DeskMessages.Status;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.report.Fallback;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.jspecify.annotations.Nullable;

/** One process's way to a broadcast's bytes: a neighbour's heap if it can, or else the pieces. */
public final class BroadcastStore {
  /** Makes something of the bytes. If they are lost meanwhile, it is called again. */
  @FunctionalInterface
  public interface Reader<T> {
    /** Both end when this returns, though the lease can be retained. It is empty for the pieces. */
    T read(Optional<Lease> lease, InputStream bytes) throws IOException;
  }

  private static final String NO_NEIGHBOURHOOD = "";

  /** How many copies may turn out to be gone before a reader settles for the pieces. */
  private static final int MOST_COPIES_TRIED = 4;

  /** A neighbour may be paused, and stock Spark would not wait for it. */
  private static final Duration NEIGHBOUR_WAIT = Duration.ofSeconds(60);

  private static final long SLOWEST_BYTES_PER_SECOND = 10 << 20;
  private static final Duration LONGEST_POLL = Duration.ofMillis(100);

  private final Fabric fabric;
  private final Leases leases;
  private final DriverRpc driver;
  private final Consumer<Fallback> fallbacks;
  private final HeapCopies copies;
  private final Pieces pieces;
  private final HostCopies hostCopies;

  public BroadcastStore(
      SparkEnv env,
      Fabric fabric,
      FirstTier device,
      Leases leases,
      DriverRpc driver,
      Consumer<Fallback> fallbacks) {
    this.fabric = fabric;
    this.leases = leases;
    this.driver = driver;
    this.fallbacks = fallbacks;
    this.copies = new HeapCopies(fabric, device, leases);
    this.pieces = new Pieces(env);
    this.hostCopies = new HostCopies(fabric, leases, pieces);
  }

  public <T> T read(long id, long length, Reading reading, Reader<T> reader) {
    try {
      ObjectId unreadable = null;
      Kind question = fabric.getsAcrossNetwork() ? Kind.LOCATE_ANYWHERE : Kind.LOCATE;
      for (int tried = 0; ; tried++) {
        boolean wantsCopy =
            tried < MOST_COPIES_TRIED
                && (fabric.memoryDomain().isPresent()
                    || isDriver()
                    || question == Kind.LOCATE_ANYWHERE);
        Reply reply =
            locate(question, id, length, wantsCopy ? memoryDomain() : NO_NEIGHBOURHOOD, unreadable);
        Optional<Lease> lease = Optional.empty();
        try {
          if (reply.advice() == Status.FETCH) {
            lease = fetch(id, length, reading, reply.object());
            if (lease.isEmpty() && reply.object() != null) {
              // There may be no pieces yet.
              question = Kind.LOCATE;
              continue;
            }
          } else if (reply.advice() == Status.COPY) {
            ObjectId copy = requireNonNull(reply.object());
            if (!isNeighbour(copy.owner())) {
              // It shares no memory with this process after all, but may with others.
              tried = MOST_COPIES_TRIED;
              continue;
            }
            lease = Optional.of(leases.take(copy));
          }
          try (InputStream bytes =
              lease.isPresent() ? LeaseInput.open(lease.get()) : pieces.open(id, length)) {
            return reader.read(lease, bytes);
          }
        } catch (RuntimeException e) {
          if (reply.advice() != Status.COPY || !isLoss(e)) {
            throw e;
          }
          unreadable = reply.object();
        } finally {
          lease.ifPresent(Lease::close);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read broadcast " + id, e);
    }
  }

  /** For the report. */
  public void noteProbedInPlace(long id) {
    ask(Kind.PROBED, id, NO_NEIGHBOURHOOD, null, "");
  }

  HeapCopies copies() {
    return copies;
  }

  Pieces pieces() {
    return pieces;
  }

  Leases leases() {
    return leases;
  }

  String memoryDomain() {
    return fabric.memoryDomain().orElse("rank " + fabric.self().rank());
  }

  private boolean isDriver() {
    return fabric.self().rank().name().equals("driver");
  }

  /** Returns {@code COPY}, {@code FETCH} or {@code PIECES}. */
  private Reply locate(
      Kind question, long id, long length, String memoryDomain, @Nullable ObjectId unreadable) {
    Duration patience = NEIGHBOUR_WAIT.plusSeconds(length / SLOWEST_BYTES_PER_SECOND);
    long start = System.nanoTime();
    long neighbourBegan = start;
    while (true) {
      Reply reply;
      try {
        reply = ask(question, id, memoryDomain, unreadable, "");
      } catch (FabricException e) {
        if (Thread.currentThread().isInterrupted()) {
          // The unheard answer may have made this process the one that its neighbours wait for.
          endFetch(id, null, null, "");
        }
        throw e;
      }
      long now = System.nanoTime();
      switch (reply.advice()) {
        case UNAVAILABLE ->
            throw new FabricException("cannot read broadcast " + id + ": " + reply.text());
        case WAIT_FOR_PIECES -> neighbourBegan = now;
        case WAIT_FOR_NEIGHBOUR -> {
          if (now - neighbourBegan > patience.toNanos()) {
            reportOwnCopy(
                "the neighbour that fetches the host's is too slow", "look for a paused executor");
            return locate(Kind.LOCATE, id, length, NO_NEIGHBOURHOOD, null);
          }
        }
        default -> {
          return reply;
        }
      }
      TaskContext task = TaskContext.get();
      if (task != null) {
        task.killTaskIfInterrupted();
      }
      if (Thread.currentThread().isInterrupted()) {
        throw new FabricException("interrupted while waiting for broadcast " + id);
      }
      LockSupport.parkNanos(Math.min((now - start) / 8, LONGEST_POLL.toNanos()));
    }
  }

  /**
   * Makes the memory domain's copy, and leases it; empty if there is no room, or {@code source}
   * fails.
   */
  private Optional<Lease> fetch(long id, long length, Reading reading, @Nullable ObjectId source)
      throws IOException {
    String path = "";
    ObjectId copy = null;
    Lease lease = null;
    try (Draft draft = copies.newDraft(length, reading)) {
      Optional<String> way =
          source == null
              ? Optional.of(hostCopies.fillFromPieces(draft, id, length))
              : hostCopies.fillFromHeap(draft, source);
      if (way.isEmpty()) {
        return Optional.empty();
      }
      path = way.get();
      if (draft.length() != length) {
        throw new FabricException(
            "broadcast " + id + " has " + draft.length() + " of its " + length + " bytes");
      }
      copy = copies.publish(draft, () -> {});
      lease = leases.take(copy);
    } catch (Draft.NoRoomException e) {
      reportOwnCopy(e.full().reason(), e.full().remedy());
    } catch (ObjectReleasedException evictedAtOnce) {
      copy = null;
    } finally {
      endFetch(id, copy, lease, path);
    }
    return Optional.ofNullable(lease);
  }

  private void reportOwnCopy(String reason, String remedy) {
    fallbacks.accept(
        new Fallback(
            "some broadcasts",
            "executor " + fabric.self().rank() + " reads a copy of its own, since " + reason,
            remedy));
  }

  private void endFetch(long id, @Nullable ObjectId copy, @Nullable Lease lease, String path) {
    // Also in a task that was killed, since its neighbours are waiting.
    boolean interrupted = Thread.interrupted();
    boolean noted = false;
    try {
      noted = ask(Kind.FETCHED, id, memoryDomain(), copy, path).advice() == Status.NOTED;
    } catch (FabricException e) {
      if (lease != null) {
        lease.close();
      }
      throw e;
    } finally {
      if (copy != null && !noted) {
        leases.release(copy);
      }
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** Only a shared-memory route can prove a peer alive, and so keep a lease in force. */
  private boolean isNeighbour(Rank owner) {
    try {
      Liveness liveness = fabric.peer(owner).liveness();
      if (liveness == Liveness.ENDED) {
        throw new PeerLostException(owner);
      }
      return liveness == Liveness.ALIVE;
    } catch (NoRouteException e) {
      return false;
    }
  }

  /** Serializers wrap what their streams throw. */
  private static boolean isLoss(Throwable failure) {
    return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
        .anyMatch(
            cause ->
                cause instanceof ObjectReleasedException
                    || cause instanceof PeerLostException
                    || cause instanceof DeviceFailureException
                    || cause instanceof RegionGoneException);
  }

  private Reply ask(
      Kind kind, long id, String memoryDomain, @Nullable ObjectId object, String path) {
    Request request = new Request(kind, id, fabric.self().rank(), memoryDomain, object, path);
    return Reply.fromBytes(driver.ask(DriverRpc.Desk.BROADCASTS, request.toBytes()));
  }
}

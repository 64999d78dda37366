package io.weft.spark.broadcast.store;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.DeviceFailureException;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.NoRouteException;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.share.Draft;
import io.weft.fabric.share.LocalCopies;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SharedObjects;
import io.weft.fabric.transport.Liveness;
import io.weft.fabric.transport.Transport;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.net.SparkTransport;
import io.weft.spark.report.Fallback;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;

/**
 * One process's way to a broadcast's bytes: its memory domain's copy if it can, or else the pieces.
 */
public final class BroadcastStore {
  /** Makes something of the bytes. If they are lost meanwhile, it is called again. */
  @FunctionalInterface
  public interface Reader<T> {
    /** Both end when this returns, though the lease can be retained. It is empty for the pieces. */
    T read(Optional<Lease> lease, InputStream bytes) throws IOException;
  }

  /** How many copies may turn out to be gone before a reader settles for the pieces. */
  private static final int MOST_COPIES_TRIED = 4;

  /** Readers end their leases a moment after their tasks. */
  private static final Duration LEASE_WAIT = Duration.ofSeconds(1);

  final Leases leases;
  final SharedObjects objects;
  final Pieces pieces;

  /** If not, this process reads and writes only the pieces. */
  final boolean usesHeap;

  private final Fabric fabric;
  private final FirstTier device;
  private final LocalCopies copies;
  private final DriverRpc driver;
  private final Consumer<Fallback> fallbacks;

  public BroadcastStore(
      SparkEnv env,
      SharedMemory memory,
      boolean usesHeap,
      FirstTier device,
      DriverRpc driver,
      Consumer<Fallback> fallbacks) {
    this.fabric = memory.fabric();
    this.leases = memory.leases();
    this.objects = memory.objects();
    this.copies = memory.copies();
    this.usesHeap = usesHeap;
    this.device = device;
    this.driver = driver;
    this.fallbacks = fallbacks;
    this.pieces = new Pieces(env);
  }

  public <T> T read(long id, long length, Reading reading, Reader<T> reader) {
    boolean wantsCopy =
        fabric.memoryDomain().isPresent()
            || fabric.getsAcrossNetwork()
            || fabric.self().rank().name().equals("driver");
    try {
      for (int tried = 0; usesHeap && wantsCopy && tried < MOST_COPIES_TRIED; tried++) {
        Optional<SharedObjects.Found> copy = findOrMakeCopy(id, length, reading);
        if (copy.isEmpty()) {
          break;
        }
        try (Lease lease = copy.get().lease()) {
          // Only a shared-memory route can prove a peer alive, and so keep a lease in force.
          if (lease.owner().liveness() != Liveness.ALIVE) {
            break;
          }
          return reader.read(Optional.of(lease), LeaseInput.open(lease));
        } catch (RuntimeException e) {
          if (!isLoss(e)) {
            throw e;
          }
          objects.drop(key(id), copy.get().id());
        }
      }
      try (InputStream bytes = openPieces(id, length)) {
        return reader.read(Optional.empty(), bytes);
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read broadcast " + id, e);
    }
  }

  /** For the report. */
  public void noteProbedInPlace(long id) {
    driver.tell(new BroadcastMaster.Probed(id));
  }

  /** Whether Weft was on when the broadcast was made. */
  public boolean isCarried(long id) {
    return driver.ask(new BroadcastMaster.IsCarried(id));
  }

  /** For the report: a host has made its copy of a PySpark broadcast. */
  public void noteUnpacked(long id, long length) {
    driver.tell(new BroadcastMaster.Unpacked(id, length));
  }

  public static String key(long id) {
    return "broadcast " + id;
  }

  /** The caller closes it. */
  Draft newDraft(long expectedLength, Reading reading) {
    return copies.newDraft(
        expectedLength, reading == Reading.COPIED ? device : FirstTier.NONE, LEASE_WAIT);
  }

  /** {@code backUp} runs before the copy is evicted. */
  ObjectId publish(Draft draft, Runnable backUp) {
    return copies.publish(draft, extents -> new Contents(new byte[0], extents), backUp);
  }

  private Optional<SharedObjects.Found> findOrMakeCopy(long id, long length, Reading reading)
      throws IOException {
    SharedObjects.Lookup lookup;
    try {
      lookup =
          objects.acquire(
              key(id),
              SharedObjects.patienceFor(length),
              fabric.getsAcrossNetwork(),
              BroadcastStore::checkCancelled);
    } catch (NoRouteException sharesNoMemoryAfterAll) {
      return Optional.empty();
    }
    if (lookup instanceof SharedObjects.Found found) {
      return Optional.of(found);
    }
    if (!(lookup instanceof SharedObjects.Claim claim)) {
      reportOwnCopy(
          "the neighbour that fetches the host's is too slow", "look for a paused executor");
      return Optional.empty();
    }
    try (claim) {
      Optional<ObjectId> got =
          claim.source().flatMap(source -> getFrom(source, id, length, reading));
      ObjectId copy = got.isPresent() ? got.get() : fetchPieces(id, length, reading);
      return Optional.of(new SharedObjects.Found(copy, claim.publish(copy)));
    } catch (Draft.NoRoomException e) {
      reportOwnCopy(e.full().reason(), e.full().remedy());
      return Optional.empty();
    } catch (ObjectReleasedException evictedAtOnce) {
      return Optional.empty();
    }
  }

  /** Makes a copy by gets from another host's. Empty if that fails. */
  Optional<ObjectId> getFrom(ObjectId source, long id, long length, Reading reading) {
    try (Draft draft = newDraft(length, reading);
        Lease lease = leases.take(source)) {
      Transport transport = lease.owner().transport();
      if (!transport.isOneSided()) {
        return Optional.empty();
      }
      lease.contents().extents().forEach(extent -> draft.write(lease, extent));
      lease.verifyReads();
      return Optional.of(publishFetched(draft, id, length, transport.name()));
    } catch (FabricException e) {
      if (Thread.currentThread().isInterrupted()) {
        throw e;
      }
      return Optional.empty();
    }
  }

  private ObjectId fetchPieces(long id, long length, Reading reading) throws IOException {
    try (InputStream bytes = openPieces(id, length);
        Draft draft = newDraft(length, reading)) {
      bytes.transferTo(draft);
      return publishFetched(draft, id, length, SparkTransport.NAME);
    }
  }

  private ObjectId publishFetched(Draft draft, long id, long length, String transport) {
    if (draft.length() != length) {
      throw new FabricException(
          "broadcast " + id + " has " + draft.length() + " of its " + length + " bytes");
    }
    driver.tell(new BroadcastMaster.Fetched(id, transport, length));
    return publish(draft, () -> {});
  }

  private InputStream openPieces(long id, long length) {
    long start = System.nanoTime();
    while (true) {
      BroadcastMaster.PiecesReply reply = driver.ask(new BroadcastMaster.WritePieces(id));
      if (reply.failure() != null) {
        throw new FabricException("cannot read broadcast " + id + ": " + reply.failure());
      }
      if (reply.written()) {
        return pieces.open(id, length);
      }
      SharedObjects.pause(System.nanoTime() - start, BroadcastStore::checkCancelled);
    }
  }

  private void reportOwnCopy(String reason, String remedy) {
    fallbacks.accept(
        new Fallback(
            "some broadcasts",
            "executor " + fabric.self().rank() + " reads a copy of its own, since " + reason,
            remedy));
  }

  private static void checkCancelled() {
    Optional.ofNullable(TaskContext.get()).ifPresent(TaskContext::killTaskIfInterrupted);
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
}

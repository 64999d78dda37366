package io.weft.spark.shuffle.read;

import io.weft.fabric.FabricException;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Replies;
import io.weft.fabric.rank.Wire;
import io.weft.spark.net.Endpoint;
import io.weft.spark.net.Operation;
import io.weft.spark.net.SparkTransport;
import io.weft.spark.shuffle.format.FetchRequest;
import io.weft.spark.shuffle.format.FrameGatherer;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.LocateMessages;
import io.weft.spark.shuffle.store.MapOutputServer;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.ThreadUtils;

/** This process's dealings with the owners of map output, shared by all its tasks. */
public final class MapOutputClient {
  private static final Duration DEPARTURE_CHECK_INTERVAL = Duration.ofMillis(250);

  private static final int GATHERING_THREADS = 4;

  private final Fabric fabric;
  private final Leases leases;
  private final ShuffleLeaseCache held = new ShuffleLeaseCache();
  private final Endpoint endpoint;
  private final MapOutputServer localServer;
  private final ReadContext context;
  private final Executor gathering =
      ThreadUtils.newDaemonCachedThreadPool("weft-gather", GATHERING_THREADS, 10);

  private final OutputLocations locations = new OutputLocations();

  /** Their output may be read from its files for a long time yet. */
  private final Set<Rank> departed = ConcurrentHashMap.newKeySet();

  public MapOutputClient(
      ReadContext context, Leases leases, Endpoint endpoint, MapOutputServer localServer) {
    this.context = context;
    this.fabric = context.fabric();
    this.endpoint = endpoint;
    this.localServer = localServer;
    this.leases = leases;
    fabric.onUpkeep(() -> held.drop(any -> true));
  }

  public void forget(int shuffleId) {
    locations.forget(shuffleId);
    held.drop(id -> id == shuffleId);
  }

  ReadContext context() {
    return context;
  }

  /** Finds the routes to all of them in one trip to the directory. */
  void connect(List<Rank> ranks) {
    fabric.connect(ranks.stream().filter(rank -> !departed.contains(rank)).toList());
  }

  Peer peer(Rank rank) {
    if (departed.contains(rank)) {
      throw new PeerLostException(rank);
    }
    try {
      return fabric.peer(rank);
    } catch (PeerLostException e) {
      departed.add(rank);
      throw e;
    }
  }

  /** Whether output at this address can be read with no executor there. */
  boolean filesMayRemain(BlockManagerId address) {
    return context.hasService()
        || address.equals(org.apache.spark.storage.FallbackStorage.FALLBACK_BLOCK_MANAGER_ID());
  }

  FrameGatherer gatherer(Peer owner, List<FrameGatherer.Source> sources) {
    return new FrameGatherer(owner, sources, gathering);
  }

  boolean isSelf(Peer owner) {
    return owner.rank().equals(fabric.self().rank());
  }

  boolean reachesHeapOf(Peer owner) {
    return isSelf(owner) || owner.transport().isOneSided();
  }

  /** For each of an owner's ranges; empty if it is to be read from Spark's files. */
  List<Optional<HeapLocation>> locate(Peer owner, int shuffleId, List<BlockRequest> wanted) {
    // The shuffle service sends bytes that are compressed already.
    return context.hasService() && !reachesHeapOf(owner)
        ? Collections.nCopies(wanted.size(), Optional.empty())
        : locations.of(shuffleId, wanted, () -> list(owner, shuffleId));
  }

  private Map<Long, Optional<HeapLocation>> list(Peer owner, int shuffleId) {
    return isSelf(owner)
        ? localServer.locations(shuffleId)
        : LocateMessages.readReply(
            call(owner, Operation.LOCATE_MAP_OUTPUTS, LocateMessages.request(shuffleId)).get());
  }

  /** Lets the caller read the owner's part of the shuffle in place, until it closes the result. */
  Optional<Lease.Retention> hold(Peer owner, int shuffleId, HeapLocation anyOutput) {
    return owner.window(anyOutput.guard().regionId()) instanceof HostWindow
        ? held.hold(owner.rank(), shuffleId, () -> lease(owner, shuffleId))
        : Optional.empty();
  }

  private Optional<Lease> lease(Peer owner, int shuffleId) {
    ByteBuffer request = LocateMessages.request(shuffleId);
    ByteBuffer reply =
        isSelf(owner)
            ? localServer.hold(request)
            : call(owner, Operation.HOLD_SHUFFLE, request).get();
    byte[] id = new byte[reply.remaining()];
    reply.get(id);
    return id.length == 0
        ? Optional.empty()
        : Optional.of(leases.take(Wire.decode(id, ObjectId::readFrom)));
  }

  /** Returns when the owner has Spark's files of that output, if it holds it. */
  public void askForFiles(Rank owner, ByteBuffer request) {
    Replies.await(
        endpoint.call(
            peer(owner).contact(SparkTransport.NAME).orElseThrow(),
            Operation.WRITE_FILES,
            request));
  }

  /** For when some output was not where its owner had said. */
  void locateAgain(Peer owner, int shuffleId) {
    locations.forget(shuffleId, owner.rank());
  }

  /** Starts a fetch; the result waits for its reply. */
  Supplier<ByteBuffer> fetch(Peer owner, FetchRequest request) {
    if (isSelf(owner)) {
      return () -> localServer.fetch(request.encode());
    }
    Supplier<ByteBuffer> reply = call(owner, Operation.FETCH_FRAMES, request.encode());
    return () -> {
      ByteBuffer body = reply.get();
      // Only now: a dead peer cannot be mapped either, and that is no news.
      context.fallbacks().refusals(owner);
      return body;
    };
  }

  /** Retries as Spark's own fetches do, unless the owner is known to have left or is not needed. */
  private Supplier<ByteBuffer> call(Peer owner, Operation operation, ByteBuffer request) {
    String contact = owner.contact(SparkTransport.NAME).orElseThrow();
    CompletableFuture<ByteBuffer> first = endpoint.call(contact, operation, request);
    return () -> {
      CompletableFuture<ByteBuffer> attempt = first;
      for (int retries = 0; ; retries++) {
        try {
          return Replies.await(attempt);
        } catch (PeerLostException e) {
          if (retries >= endpoint.maxRetries()
              || context.hasService()
              || departsWithin(endpoint.retryWait(), owner.rank())) {
            throw e;
          }
          attempt = endpoint.call(contact, operation, request);
        }
      }
    };
  }

  private boolean departsWithin(Duration time, Rank owner) {
    long deadline = System.nanoTime() + time.toNanos();
    while (fabric.isMember(owner)) {
      if (System.nanoTime() - deadline >= 0) {
        return false;
      }
      try {
        Thread.sleep(DEPARTURE_CHECK_INTERVAL.toMillis());
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new FabricException("interrupted while waiting to retry", e);
      }
    }
    return true;
  }
}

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
import io.weft.fabric.rank.Route;
import io.weft.fabric.rank.Wire;
import io.weft.spark.conf.Settings;
import io.weft.spark.net.Endpoint;
import io.weft.spark.net.Operation;
import io.weft.spark.net.SparkTransport;
import io.weft.spark.report.Fallback;
import io.weft.spark.shuffle.format.FetchReply;
import io.weft.spark.shuffle.format.FetchRequest;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.LocateMessages;
import io.weft.spark.shuffle.store.MapOutputServer;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.spark.TaskContext;

/** This process's dealings with the owners of map output, shared by all its tasks. */
public final class Owners {
  private static final Duration DEPARTURE_CHECK_INTERVAL = Duration.ofMillis(250);

  private static final String SHARE_MEMORY =
      "run more executors on each host, and where they are in separate containers, point "
          + Settings.HEAP_DIRECTORY.key()
          + " at a tmpfs that they share";

  private final Fabric fabric;
  private final Leases leases;
  private final HeldShuffles held = new HeldShuffles();
  private final Endpoint endpoint;
  private final MapOutputServer localServer;
  private final long maxBytesInFlight;
  private final Consumer<Fallback> fallbacks;

  /** By shuffle and map; empty where the owner must serve the output. */
  private final Map<Integer, Map<Long, Optional<HeapLocation>>> locations =
      new ConcurrentHashMap<>();

  public Owners(
      Fabric fabric,
      Leases leases,
      Endpoint endpoint,
      MapOutputServer localServer,
      long maxBytesInFlight,
      Consumer<Fallback> fallbacks) {
    this.fabric = fabric;
    this.endpoint = endpoint;
    this.localServer = localServer;
    this.maxBytesInFlight = maxBytesInFlight;
    this.fallbacks = fallbacks;
    this.leases = leases;
    fabric.onUpkeep(() -> held.drop(any -> true));
  }

  public void forget(int shuffleId) {
    locations.remove(shuffleId);
    held.drop(id -> id == shuffleId);
  }

  Fabric fabric() {
    return fabric;
  }

  /** How many replies one task may be waiting for. */
  int repliesInFlight() {
    return (int) Math.max(1, Math.min(maxBytesInFlight / FetchReply.TARGET_LENGTH, 1024));
  }

  boolean isSelf(Peer owner) {
    return owner.rank().equals(fabric.self().rank());
  }

  /**
   * Where this process can get the output by itself; empty if the owner must serve it. An owner is
   * asked once for all its outputs of the shuffle.
   */
  Optional<HeapLocation> locate(Peer owner, int shuffleId, long mapId) {
    if (!isSelf(owner) && !owner.transport().isOneSided()) {
      return Optional.empty();
    }
    Map<Long, Optional<HeapLocation>> known =
        locations.computeIfAbsent(shuffleId, id -> new ConcurrentHashMap<>());
    if (!known.containsKey(mapId)) {
      known.putAll(
          isSelf(owner)
              ? localServer.heapLocations(shuffleId)
              : LocateMessages.readReply(
                  call(owner, Operation.LOCATE_MAP_OUTPUTS, LocateMessages.request(shuffleId))
                      .get()));
    }
    return known.computeIfAbsent(mapId, absent -> Optional.empty());
  }

  /** Returns whether {@code task} may read the owner's part of the shuffle in place. */
  boolean hold(Peer owner, int shuffleId, HeapLocation anyOutput, TaskContext task) {
    return owner.window(anyOutput.guard().regionId()) instanceof HostWindow
        && held.hold(owner.rank(), shuffleId, () -> lease(owner, shuffleId), task);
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

  void noteMoved(int shuffleId, long mapId) {
    Map<Long, Optional<HeapLocation>> known = locations.get(shuffleId);
    if (known != null) {
      known.put(mapId, Optional.empty());
    }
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
      reportRefusals(owner);
      return body;
    };
  }

  void reportFailedGet(Peer owner, FabricException cause) {
    fallbacks.accept(
        new Fallback(
            "some reads over " + owner.transport().name(),
            "executor %s cannot open a region of executor %s: %s"
                .formatted(fabric.self().rank(), owner.rank(), cause.getMessage()),
            "raise the executors' limits on open files, mappings and address space"));
  }

  /** For frames that are reached more slowly than their owner's host memory. */
  void reportDetour(Peer owner, Route route) {
    report(owner, route, "give every executor a device, and have those of a host reach each other");
  }

  private void reportRefusals(Peer owner) {
    report(owner, new Route(owner.transport(), owner.refusals()), SHARE_MEMORY);
  }

  private void report(Peer owner, Route route, String remedy) {
    route
        .refusals()
        .forEach(
            (transport, refusal) ->
                fallbacks.accept(
                    new Fallback(
                        "some reads over " + transport,
                        "executor %s reads executor %s over %s, since %s"
                            .formatted(
                                fabric.self().rank(),
                                owner.rank(),
                                route.transport().name(),
                                refusal),
                        remedy)));
  }

  /** Retries as Spark's own fetches do, unless the owner is known to have left. */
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

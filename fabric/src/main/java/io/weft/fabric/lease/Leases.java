package io.weft.fabric.lease;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.memory.Leftovers;
import io.weft.fabric.rank.CheckedWindows;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Messenger;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Replies;
import io.weft.fabric.rank.Wire;
import java.time.Duration;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Publishes this rank's objects and leases those of any rank. An object's memory is freed once it
 * is released and its last lease has ended. A lease ends when its holder says so or has itself
 * ended, and never by a time-out.
 *
 * <pre>
 * request:  | action: 1 | object id | reader's name | lease: 8 |
 * reply:    | answer: 1 | contents, if a lease was granted     |
 * </pre>
 */
public final class Leases {
  private static final byte TAKE = 1;
  private static final byte END = 2;
  private static final byte RELEASE = 3;
  private static final byte COLLECT = 4;
  private static final byte PROBE = 5;

  private static final byte YES = 1;
  private static final byte NO = 2;
  private static final byte OTHER_APPLICATION = 3;

  /** A connection can fail while its peer lives. */
  private static final int ATTEMPTS = 3;

  private static final Duration RETRY_WAIT = Duration.ofMillis(300);

  /** A paused reader must not hold up an allocation for long. */
  private static final Duration LONGEST_COLLECTION = Duration.ofSeconds(10);

  @SuppressWarnings("ArrayRecordComponent") // never compared, and never changed
  private record Unsent(Peer owner, byte[] request) {}

  private record InHeap(Contents contents, Runnable onFree) implements Storage {
    @Override
    public void free() {
      onFree.run();
    }
  }

  private final Fabric fabric;
  private final Messenger messenger;
  private final Catalog catalog;
  private final CheckedWindows checked;
  private final AtomicLong lastLease = new AtomicLong();
  private final Queue<Unsent> unsent = new ConcurrentLinkedQueue<>();

  public Leases(Fabric fabric, Messenger messenger) {
    this.fabric = fabric;
    this.messenger = messenger;
    this.catalog = new Catalog(fabric.self().rank());
    this.checked = new CheckedWindows(fabric, messenger);
    messenger.serve(Messenger.Topic.LEASE, this::answer);
    fabric.onUpkeep(() -> catalog.endLeasesOf(fabric::hasEnded));
    fabric.onUpkeep(this::sendAgain);
    fabric.heap().addEvictor(Heap.Cost.COLLECTION, this::collectLeftovers);
  }

  /** The bytes must not change until {@code free} has run. */
  public ObjectId publish(Contents contents, Runnable free) {
    return publish(new InHeap(contents, free));
  }

  public ObjectId publish(Storage storage) {
    return catalog.publish(storage);
  }

  /** Refuses further leases. Harmless if the object is already released or lost. */
  public void release(ObjectId id) {
    Peer owner;
    try {
      owner = fabric.peer(id.owner());
    } catch (PeerLostException tookItsMemoryAlong) {
      return;
    }
    byte[] request = request(RELEASE, id, 0);
    try {
      ask(owner, request);
    } catch (PeerLostException e) {
      unsent.add(new Unsent(owner, request));
    }
  }

  /** Releases all of this rank's objects. Those that a living rank has leased wait for it. */
  public void releaseAll() {
    catalog.endLeasesOf(fabric::hasEnded);
    catalog.releaseAll();
  }

  /**
   * The caller closes the lease.
   *
   * @throws ObjectReleasedException if the object was released
   * @throws PeerLostException if its owner is gone
   */
  public Lease take(ObjectId id) {
    Peer owner = fabric.peer(id.owner());
    long number = lastLease.incrementAndGet();
    byte[] end = request(END, id, number);
    byte[] reply;
    try {
      reply = ask(owner, request(TAKE, id, number));
    } catch (RuntimeException e) {
      // The owner may have granted it all the same.
      unsent.add(new Unsent(owner, end));
      throw e;
    }
    if (reply[0] == NO) {
      throw new ObjectReleasedException(id);
    }
    if (reply[0] != YES) {
      throw new PeerLostException("its owner belonged to another application", null);
    }
    Contents contents =
        Wire.decode(
            reply,
            in -> {
              in.skipNBytes(1);
              return Contents.readFrom(in);
            });
    return new Lease(
        owner, checked, contents, () -> tell(owner, end), () -> ask(owner, end)[0] == YES);
  }

  /** Of some of this rank's objects, those that have no lease, the longest idle first. */
  public List<ObjectId> idlestFirst(Collection<ObjectId> ids) {
    Map<ObjectId, Duration> idle = new HashMap<>();
    ids.forEach(id -> idleTime(id).ifPresent(time -> idle.put(id, time)));
    return idle.keySet().stream()
        .sorted(Comparator.comparing(idle::get, Comparator.reverseOrder()))
        .toList();
  }

  /**
   * For how long one of this rank's objects has had no lease; empty if it has one or is released.
   */
  public Optional<Duration> idleTime(ObjectId id) {
    return catalog.idleTime(id);
  }

  /** Whether any rank's object is released or lost. It fails if that cannot be told just now. */
  public CompletableFuture<Boolean> isGone(ObjectId id) {
    try {
      return send(fabric.peer(id.owner()), request(PROBE, id, 0))
          .thenApply(reply -> reply[0] != YES);
    } catch (PeerLostException e) {
      return CompletableFuture.completedFuture(true);
    }
  }

  /** Whether one of this rank's objects has not been released. */
  public boolean isPublished(ObjectId id) {
    return catalog.isPublished(id);
  }

  /** How many leases others, and this rank itself, hold on its objects. */
  public int grantedCount() {
    return catalog.leaseCount();
  }

  /** Has this process and its readers free what their tasks left open, with its leases. */
  private boolean collectLeftovers() {
    byte[] request = request(COLLECT, new ObjectId(fabric.self().rank(), 0, 0), 0);
    List<CompletableFuture<Boolean>> readers =
        catalog.holders().stream()
            .filter(reader -> !reader.equals(fabric.self()))
            .map(
                reader ->
                    send(reader, request)
                        .handle((reply, failure) -> failure == null && reply[0] == YES)
                        .completeOnTimeout(
                            false, LONGEST_COLLECTION.toMillis(), TimeUnit.MILLISECONDS))
            .toList();
    boolean freedHere = Leftovers.collectNow();
    return readers.stream().map(CompletableFuture::join).reduce(freedHere, Boolean::logicalOr);
  }

  private byte[] request(byte action, ObjectId id, long lease) {
    return Wire.encode(
        out -> {
          out.writeByte(action);
          id.writeTo(out);
          out.writeUTF(fabric.self().rank().name());
          out.writeLong(lease);
        });
  }

  private byte[] answer(byte[] request) {
    return Wire.decode(
        request,
        in -> answer(in.readByte(), ObjectId.readFrom(in), new Rank(in.readUTF()), in.readLong()));
  }

  private byte[] answer(byte action, ObjectId id, Rank reader, long lease) {
    if (action == COLLECT) {
      return new byte[] {Leftovers.collectNow() ? YES : NO};
    }
    if (!catalog.issued(id)) {
      return new byte[] {OTHER_APPLICATION};
    }
    return switch (action) {
      case TAKE ->
          catalog
              .grant(id, fabric.peer(reader), lease)
              .map(storage -> granted(storage.contents()))
              .orElse(new byte[] {NO});
      case PROBE -> new byte[] {catalog.isPublished(id) ? YES : NO};
      case END -> new byte[] {catalog.end(reader, lease) ? YES : NO};
      case RELEASE -> {
        catalog.release(id);
        yield new byte[] {YES};
      }
      default -> throw new FabricException("unknown lease action " + action);
    };
  }

  private static byte[] granted(Contents contents) {
    return Wire.encode(
        out -> {
          out.writeByte(YES);
          contents.writeTo(out);
        });
  }

  private byte[] ask(Peer owner, byte[] request) {
    for (int attempt = 1; ; attempt++) {
      try {
        // A copy, so that an interrupt leaves the request itself to run its course.
        return Replies.await(send(owner, request).copy());
      } catch (PeerLostException e) {
        if (attempt == ATTEMPTS || fabric.hasEnded(owner)) {
          throw e;
        }
        LockSupport.parkNanos(RETRY_WAIT.toNanos());
      }
    }
  }

  /** Does not wait, and keeps trying for as long as the owner lives. */
  @SuppressWarnings("FutureReturnValueIgnored") // the failure is handled
  private void tell(Peer owner, byte[] request) {
    send(owner, request)
        .whenComplete(
            (reply, failure) -> {
              if (failure != null) {
                unsent.add(new Unsent(owner, request));
              }
            });
  }

  private CompletableFuture<byte[]> send(Peer owner, byte[] request) {
    if (owner.equals(fabric.self())) {
      return CompletableFuture.completedFuture(answer(request));
    }
    return fabric.isClosed()
        ? CompletableFuture.failedFuture(new FabricException("this rank has left the fabric"))
        : messenger.call(owner, Messenger.Topic.LEASE, request);
  }

  private void sendAgain() {
    Map<Peer, Boolean> ended = new HashMap<>();
    for (int left = unsent.size(); left > 0; left--) {
      Unsent message = unsent.element();
      if (!ended.computeIfAbsent(message.owner(), fabric::hasEnded)) {
        tell(message.owner(), message.request());
      }
      unsent.remove();
    }
  }
}

package io.weft.fabric.rank;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.transport.Transport;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** The ranks that this one has found a route to: each on first use, and until it leaves. */
final class Peers {
  private final List<Transport> transports;
  private final Directory directory;
  private final Map<Rank, RemotePeer> known = new ConcurrentHashMap<>();

  /** The directory's version up to which its changes have been applied. */
  private final AtomicLong version = new AtomicLong(Changes.FROM_NOW);

  private final Map<Rank, Lock> turns = new ConcurrentHashMap<>();
  private volatile boolean closed;

  Peers(List<Transport> transports, Directory directory) {
    this.transports = transports;
    this.directory = directory;
  }

  Peer get(Rank target) {
    RemotePeer peer = known.get(target);
    if (peer != null && !peer.isBroken()) {
      return peer;
    }
    return link(
        find(List.of(target)).stream().findAny().orElseThrow(() -> new PeerLostException(target)));
  }

  void connect(List<Rank> targets) {
    List<Rank> unknown = targets.stream().filter(target -> !known.containsKey(target)).toList();
    if (!unknown.isEmpty()) {
      find(unknown).forEach(this::link);
    }
  }

  private List<Member> find(List<Rank> ranks) {
    if (version.get() == Changes.FROM_NOW) {
      version.compareAndSet(Changes.FROM_NOW, directory.changesSince(Changes.FROM_NOW).version());
    }
    return directory.find(ranks);
  }

  /** One thread at a time for each rank: closing a second link can break the peer's only one. */
  private RemotePeer link(Member member) {
    Lock turn = turns.computeIfAbsent(member.rank(), rank -> new ReentrantLock());
    try {
      turn.lockInterruptibly();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new FabricException("interrupted while waiting for a peer", e);
    }
    try {
      RemotePeer peer = known.get(member.rank());
      if (peer == null || peer.isBroken()) {
        peer = RemotePeer.connect(member, transports, directory);
        RemotePeer broken = known.put(member.rank(), peer);
        if (broken != null) {
          broken.close();
        }
      }
      if (closed) {
        forget(member.rank());
      }
      return peer;
    } finally {
      turn.unlock();
    }
  }

  void forget(Rank departed) {
    turns.remove(departed);
    RemotePeer peer = known.remove(departed);
    if (peer != null) {
      peer.close();
    }
  }

  List<Peer> all() {
    return List.copyOf(known.values());
  }

  /** Drops what the transports can tell is gone. */
  void dropGoneRegions() {
    known.values().forEach(RemotePeer::dropGoneRegions);
  }

  /** Drops what only the directory can tell is gone. One message, however many peers there are. */
  void followDirectory() {
    if (known.isEmpty()) {
      return;
    }
    Changes changes = directory.changesSince(version.get());
    changes.departed().forEach(this::forget);
    Map<Rank, Set<Integer>> imported = new HashMap<>();
    for (Rank rank : changes.shrunk()) {
      RemotePeer peer = known.get(rank);
      if (peer != null && peer.needsDirectory()) {
        // Noted first, so that no newer import looks gone.
        imported.put(rank, peer.knownRegions());
      }
    }
    if (!imported.isEmpty()) {
      for (Member member : directory.find(imported.keySet())) {
        Set<Integer> retired = new HashSet<>(requireNonNull(imported.get(member.rank())));
        retired.removeAll(member.regions().keySet());
        RemotePeer peer = known.get(member.rank());
        if (peer != null) {
          peer.drop(retired);
        }
      }
    }
    version.set(changes.version());
  }

  void close() {
    closed = true;
    known.keySet().forEach(this::forget);
  }
}

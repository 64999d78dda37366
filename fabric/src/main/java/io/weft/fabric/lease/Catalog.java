package io.weft.fabric.lease;

import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Rank;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;

/** The objects that this rank has published, and who holds leases on them. */
final class Catalog {
  private static final class Entry {
    final Storage storage;

    /** One for each lease, and one until it is released. */
    final AtomicInteger references = new AtomicInteger(1);

    volatile long lastUsedNanos = System.nanoTime();

    Entry(Storage storage) {
      this.storage = storage;
    }

    void drop() {
      lastUsedNanos = System.nanoTime();
      if (references.decrementAndGet() == 0) {
        storage.free();
      }
    }
  }

  private record Holder(Peer peer, Map<Long, Entry> byLease) {}

  private final Rank rank;
  private final long token = new SecureRandom().nextLong();
  private final Map<Long, Entry> published = new HashMap<>();
  private final Map<Rank, Holder> holders = new HashMap<>();
  private long lastSequence;

  Catalog(Rank rank) {
    this.rank = rank;
  }

  synchronized ObjectId publish(Storage storage) {
    published.put(++lastSequence, new Entry(storage));
    return new ObjectId(rank, token, lastSequence);
  }

  /** False for an object of an earlier application. */
  boolean issued(ObjectId id) {
    return id.catalog() == token;
  }

  void release(ObjectId id) {
    Entry entry;
    synchronized (this) {
      entry = issued(id) ? published.remove(id.sequence()) : null;
    }
    if (entry != null) {
      entry.drop();
    }
  }

  void releaseAll() {
    List<Entry> all;
    synchronized (this) {
      all = List.copyOf(published.values());
      published.clear();
    }
    all.forEach(Entry::drop);
  }

  /** Empty if the object was released. Granting the same lease again changes nothing. */
  synchronized Optional<Storage> grant(ObjectId id, Peer reader, long lease) {
    Entry entry = published.get(id.sequence());
    if (entry == null) {
      return Optional.empty();
    }
    Holder holder =
        holders.computeIfAbsent(reader.rank(), unused -> new Holder(reader, new HashMap<>()));
    if (holder.byLease().putIfAbsent(lease, entry) == null) {
      entry.references.incrementAndGet();
    }
    return Optional.of(entry.storage);
  }

  /** Returns whether the lease was still in force. */
  boolean end(Rank reader, long lease) {
    Entry entry = null;
    synchronized (this) {
      Holder holder = holders.get(reader);
      if (holder != null) {
        entry = holder.byLease().remove(lease);
        if (holder.byLease().isEmpty()) {
          holders.remove(reader);
        }
      }
    }
    if (entry != null) {
      entry.drop();
    }
    return entry != null;
  }

  synchronized List<Peer> holders() {
    return holders.values().stream().map(Holder::peer).toList();
  }

  /** Ends every lease of the readers that have ended. */
  void endLeasesOf(Predicate<Peer> hasEnded) {
    for (Peer reader : holders()) {
      if (hasEnded.test(reader)) {
        Holder holder;
        synchronized (this) {
          holder = holders.remove(reader.rank());
        }
        if (holder != null) {
          holder.byLease().values().forEach(Entry::drop);
        }
      }
    }
  }

  synchronized Optional<Duration> idleTime(ObjectId id) {
    return Optional.ofNullable(published.get(id.sequence()))
        .filter(entry -> entry.references.get() == 1)
        .map(entry -> Duration.ofNanos(System.nanoTime() - entry.lastUsedNanos));
  }

  synchronized boolean isPublished(ObjectId id) {
    return published.containsKey(id.sequence());
  }

  synchronized int leaseCount() {
    return holders.values().stream().mapToInt(holder -> holder.byLease().size()).sum();
  }
}

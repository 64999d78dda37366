package io.weft.fabric.share;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Rank;
import java.io.Serializable;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The driver's record of which rank has, or is making, each memory domain's copy of an object. It
 * does no I/O and never blocks.
 */
public final class SharedObjectDirectory {
  /** What a rank wants. */
  public enum Kind {
    /** The domain's copy, or else the claim to make it. */
    ACQUIRE,
    /** The same, from a rank that can get from the copies of other domains. */
    ACQUIRE_WITH_SOURCE,
    RENEW,
    /** Ends a claim, with the new copy if there is one. */
    PUBLISH,
    /** The object could not be read. */
    DROP,
    /** Forgets the key. */
    REMOVE
  }

  /** {@code claim} is a number that the rank has never used for another. */
  public record Request(
      Kind kind, String key, String domain, Rank rank, long claim, @Nullable ObjectId object)
      implements Serializable {}

  /** What the objects of a reply are. */
  public enum Status {
    /** The one to lease. */
    FOUND,
    /** A copy to make it from, if any. */
    CLAIMED,
    /** None: another rank is making it, or too many are. */
    WAIT,
    /** Those that are no longer listed, for the rank to release. */
    DONE
  }

  /** The directory's answer. */
  public record Reply(Status status, List<ObjectId> objects) implements Serializable {}

  /** A claim that is not renewed for so long passes to the next rank that asks. */
  static final Duration CLAIM_LIFE = Duration.ofSeconds(15);

  /** Copies then spread as a tree, and not all from the origin. */
  static final int FETCHERS_PER_COPY = 4;

  private record Claim(Rank rank, long number, long renewedNanos) {}

  private static final class Entry {
    final Map<String, ObjectId> copies = new HashMap<>();
    final Map<String, Claim> claims = new HashMap<>();

    /** At most one, by its domain. Readers never drop it, as it may be the only copy. */
    Map<String, ObjectId> origin = Map.of();

    List<ObjectId> all() {
      return Stream.concat(origin.values().stream(), copies.values().stream()).toList();
    }
  }

  private final Predicate<Rank> isMember;
  private final LongSupplier nanoTime;
  private final Map<String, Entry> entries = new HashMap<>();

  public SharedObjectDirectory(Predicate<Rank> isMember, LongSupplier nanoTime) {
    this.isMember = isMember;
    this.nanoTime = nanoTime;
  }

  /** Lists the first copy of an object, or with null takes it off the list. */
  public synchronized void setOrigin(String key, String domain, @Nullable ObjectId origin) {
    entries.computeIfAbsent(key, unused -> new Entry()).origin =
        origin == null ? Map.of() : Map.of(domain, origin);
    forgetIfEmpty(key);
  }

  public synchronized Reply answer(Request request) {
    Entry entry = entries.computeIfAbsent(request.key(), unused -> new Entry());
    String domain = request.domain();
    Claim claim = entry.claims.get(domain);
    boolean hasClaim =
        claim != null && claim.rank().equals(request.rank()) && claim.number() == request.claim();
    List<ObjectId> given = Stream.ofNullable(request.object()).toList();
    Reply reply =
        switch (request.kind()) {
          case ACQUIRE, ACQUIRE_WITH_SOURCE -> acquire(entry, request);
          case RENEW -> {
            if (hasClaim) {
              claim(entry, request);
            }
            yield done(List.of());
          }
          case PUBLISH -> {
            if (hasClaim) {
              entry.claims.remove(domain);
              given.forEach(copy -> entry.copies.put(domain, copy));
            }
            yield done(hasClaim ? List.of() : given);
          }
          case DROP -> done(entry.copies.remove(domain, request.object()) ? given : List.of());
          case REMOVE -> done(requireNonNull(entries.remove(request.key())).all());
        };
    forgetIfEmpty(request.key());
    return reply;
  }

  synchronized int size() {
    return entries.size();
  }

  private Reply acquire(Entry entry, Request request) {
    ObjectId copy = entry.origin.getOrDefault(request.domain(), entry.copies.get(request.domain()));
    if (copy != null) {
      return new Reply(Status.FOUND, List.of(copy));
    }
    long now = nanoTime.getAsLong();
    entry
        .claims
        .values()
        .removeIf(
            claim ->
                now - claim.renewedNanos() > CLAIM_LIFE.toNanos() || !isMember.test(claim.rank()));
    List<ObjectId> sources = request.kind() == Kind.ACQUIRE ? List.of() : entry.all();
    if (entry.claims.containsKey(request.domain())
        || (!sources.isEmpty() && entry.claims.size() >= FETCHERS_PER_COPY * sources.size())) {
      return new Reply(Status.WAIT, List.of());
    }
    claim(entry, request);
    return new Reply(
        Status.CLAIMED,
        sources.isEmpty()
            ? sources
            : List.of(sources.get(ThreadLocalRandom.current().nextInt(sources.size()))));
  }

  private void claim(Entry entry, Request request) {
    entry.claims.put(
        request.domain(), new Claim(request.rank(), request.claim(), nanoTime.getAsLong()));
  }

  private void forgetIfEmpty(String key) {
    entries.computeIfPresent(
        key,
        (unused, entry) ->
            entry.claims.isEmpty() && entry.copies.isEmpty() && entry.origin.isEmpty()
                ? null
                : entry);
  }

  private static Reply done(List<ObjectId> unlisted) {
    return new Reply(Status.DONE, unlisted);
  }
}

package io.weft.spark.shuffle.read;

import io.weft.fabric.lease.Lease;
import io.weft.fabric.rank.Rank;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntPredicate;
import java.util.function.Supplier;

/**
 * This process's leases on shuffles that it reads in place. Tasks share one for up to a round of
 * upkeep, so that short tasks do not each pay for a round trip.
 */
final class ShuffleLeaseCache {
  private record Key(Rank owner, int shuffleId) {}

  private final Map<Key, Lease> leases = new HashMap<>();

  /** Keeps the owner's output where it is until the result is closed; empty if it cannot. */
  Optional<Lease.Retention> hold(Rank owner, int shuffleId, Supplier<Optional<Lease>> take) {
    Key key = new Key(owner, shuffleId);
    return share(key).or(() -> take.get().map(lease -> add(key, lease)));
  }

  /** Ends the leases on some shuffles, each once its tasks have ended. */
  void drop(IntPredicate shuffleIds) {
    List<Lease> dropped = new ArrayList<>();
    synchronized (this) {
      leases
          .entrySet()
          .removeIf(
              entry ->
                  shuffleIds.test(entry.getKey().shuffleId()) && dropped.add(entry.getValue()));
    }
    dropped.forEach(Lease::close);
  }

  private synchronized Optional<Lease.Retention> share(Key key) {
    return Optional.ofNullable(leases.get(key)).map(Lease::retain);
  }

  private Lease.Retention add(Key key, Lease lease) {
    Lease.Retention end = lease.retain();
    Lease replaced;
    synchronized (this) {
      replaced = leases.put(key, lease);
    }
    if (replaced != null) {
      replaced.close();
    }
    return end;
  }
}

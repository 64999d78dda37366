package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Rank;
import io.weft.spark.shuffle.format.HeapLocation;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** Where other processes' map outputs lie. Each owner is asked once for its part of a shuffle. */
final class OutputLocations {
  /** By shuffle, owner and map. An output that migrates has another owner. */
  private final Map<Integer, Map<Rank, Map<Long, Optional<HeapLocation>>>> known =
      new ConcurrentHashMap<>();

  /** For each range; empty if it is only in Spark's files. */
  List<Optional<HeapLocation>> of(
      int shuffleId,
      List<BlockRequest> wanted,
      Supplier<Map<Long, Optional<HeapLocation>>> askOwner) {
    Map<Long, Optional<HeapLocation>> outputs =
        known
            .computeIfAbsent(shuffleId, id -> new ConcurrentHashMap<>())
            .computeIfAbsent(wanted.get(0).rank(), rank -> new ConcurrentHashMap<>());
    if (!wanted.stream().allMatch(each -> outputs.containsKey(each.range().mapId()))) {
      outputs.putAll(askOwner.get());
    }
    return wanted.stream()
        .map(each -> outputs.computeIfAbsent(each.range().mapId(), migrated -> Optional.empty()))
        .toList();
  }

  /** For when some output was not where its owner had said. */
  void forget(int shuffleId, Rank owner) {
    Optional.ofNullable(known.get(shuffleId)).ifPresent(owners -> owners.remove(owner));
  }

  void forget(int shuffleId) {
    known.remove(shuffleId);
  }
}

package io.weft.fabric.team;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.Timing;
import java.time.Duration;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/** A member's requests, added up by kind. */
final class Timings {
  private record Sums(LongAdder count, LongAdder bytes, LongAdder nanos) {}

  private final Map<Timing.Kind, Sums> byKind = new EnumMap<>(Timing.Kind.class);

  Timings() {
    for (Timing.Kind kind : Timing.Kind.values()) {
      byKind.put(kind, new Sums(new LongAdder(), new LongAdder(), new LongAdder()));
    }
  }

  /** Counts a request that has just succeeded. */
  void add(Timing.Kind kind, long bytes, long startNanos) {
    Sums sums = requireNonNull(byKind.get(kind));
    sums.count().increment();
    sums.bytes().add(bytes);
    sums.nanos().add(System.nanoTime() - startNanos);
  }

  Map<Timing.Kind, Timing> snapshot() {
    Map<Timing.Kind, Timing> timings = new EnumMap<>(Timing.Kind.class);
    byKind.forEach(
        (kind, sums) ->
            timings.put(
                kind,
                new Timing(
                    sums.count().sum(), sums.bytes().sum(), Duration.ofNanos(sums.nanos().sum()))));
    return Collections.unmodifiableMap(timings);
  }
}

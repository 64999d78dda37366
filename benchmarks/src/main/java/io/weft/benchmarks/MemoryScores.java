package io.weft.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;

/** What broadcasts cost the executors in memory, over all rounds. */
final class MemoryScores {
  static final String WORKLOAD = "broadcast-memory";

  /** Bytes: of one copy in Weft's heap, and of the executors' growth without and with Weft. */
  record Reading(String subject, long copy, long stock, long weft) {}

  private final List<Reading> readings = new ArrayList<>();

  void add(Reading reading) {
    readings.add(reading);
  }

  String table() {
    String format = "%-26s%-12s%-26s%s%n";
    StringBuilder table = new StringBuilder();
    readings.stream()
        .collect(Collectors.groupingBy(Reading::subject, TreeMap::new, Collectors.toList()))
        .forEach(
            (subject, rounds) ->
                table.append(
                    format.formatted(
                        subject,
                        (rounds.get(0).copy() >> 20) + " MiB",
                        copies(rounds, Reading::stock),
                        copies(rounds, Reading::weft))));
    return readings.isEmpty()
        ? ""
        : "\n" + format.formatted("Copies for 4 readers", "one copy", "default", "weft") + table;
  }

  List<Reading> toJson() {
    return readings;
  }

  private static String copies(List<Reading> rounds, ToLongFunction<Reading> growth) {
    return new Samples(
            rounds.stream().map(each -> (double) growth.applyAsLong(each) / each.copy()).toList())
        .summary();
  }
}

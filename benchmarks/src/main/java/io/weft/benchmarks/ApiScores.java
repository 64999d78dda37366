package io.weft.benchmarks;

import io.weft.benchmarks.api.Comparison;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;

/** The API's comparisons over all rounds. */
final class ApiScores {
  static final String WORKLOAD = "api";

  private final Map<String, List<Comparison>> byName = new LinkedHashMap<>();

  void add(List<Comparison> round) {
    round.forEach(each -> byName.computeIfAbsent(each.name(), name -> new ArrayList<>()).add(each));
  }

  String table() {
    if (byName.isEmpty()) {
      return "";
    }
    String format = "%-26s%-30s%12s%12s  %s%n";
    StringBuilder table = new StringBuilder("\n");
    table.append(
        format.formatted("API", "baseline", "its time", "Weft's", "baseline / Weft (spread)"));
    byName.forEach(
        (name, rounds) ->
            table.append(
                format.formatted(
                    name,
                    rounds.get(0).baseline(),
                    time(samples(rounds, Comparison::baselineSeconds).median()),
                    time(samples(rounds, Comparison::weftSeconds).median()),
                    samples(rounds, each -> each.baselineSeconds() / each.weftSeconds())
                        .summary())));
    return table.toString();
  }

  Map<String, List<Comparison>> toJson() {
    return byName;
  }

  private static Samples samples(List<Comparison> rounds, Function<Comparison, Double> figure) {
    return new Samples(rounds.stream().map(figure).toList());
  }

  private static String time(double seconds) {
    List<String> units = List.of("s", "ms", "us", "ns");
    int unit = 0;
    double value = seconds;
    for (; value < 1 && unit < units.size() - 1; unit++) {
      value *= 1000;
    }
    return String.format(Locale.ROOT, "%.2f %s", value, units.get(unit));
  }
}

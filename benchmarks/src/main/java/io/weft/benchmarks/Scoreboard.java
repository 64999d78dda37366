package io.weft.benchmarks;

import io.weft.benchmarks.job.Outcome;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/** The times and answers of a sitting, by workload and contender. */
final class Scoreboard {
  /** Which runs of an application a figure is from. */
  enum Phase {
    WARM("Warm runs, in seconds", "Speed-up"),
    COLD("Cold runs, in seconds", "Speed-up"),
    SENT("Sent by the hosts in a cold run, in megabytes", "Stock / Weft");

    final String title;
    final String ratio;

    Phase(String title, String ratio) {
      this.title = title;
      this.ratio = ratio;
    }
  }

  private final Map<Phase, Map<String, Map<Contender, Samples>>> times = new EnumMap<>(Phase.class);
  private final Map<String, Map<String, Set<Contender>>> answers = new LinkedHashMap<>();

  void add(Contender contender, Outcome outcome) {
    add(Phase.COLD, "start-up", contender, outcome.startUpSeconds());
    add(Phase.COLD, outcome.workload(), contender, outcome.coldSeconds());
    outcome
        .warmSeconds()
        .forEach(seconds -> add(Phase.WARM, outcome.workload(), contender, seconds));
    if (outcome.sentBytes() > 0) {
      add(Phase.SENT, outcome.workload(), contender, outcome.sentBytes() / 1e6);
    }
    for (String answer : outcome.answers()) {
      answers
          .computeIfAbsent(outcome.workload(), workload -> new LinkedHashMap<>())
          .computeIfAbsent(answer, key -> new TreeSet<>())
          .add(contender);
    }
  }

  private void add(Phase phase, String workload, Contender contender, double seconds) {
    times
        .computeIfAbsent(phase, key -> new LinkedHashMap<>())
        .computeIfAbsent(workload, key -> new EnumMap<>(Contender.class))
        .computeIfAbsent(contender, key -> new Samples())
        .seconds()
        .add(seconds);
  }

  void requireAgreement() {
    answers.forEach(
        (workload, byAnswer) -> {
          if (byAnswer.size() > 1) {
            throw new BenchmarkException("the answers to " + workload + " differ: " + byAnswer);
          }
        });
  }

  /** The better median of default and tuned, divided by Weft's. */
  static Optional<Double> speedup(Map<Contender, Samples> row) {
    return speedup(row, Contender.WEFT);
  }

  private static Optional<Double> speedup(Map<Contender, Samples> row, Contender contender) {
    Samples own = row.get(contender);
    return own == null
        ? Optional.empty()
        : Stream.of(Contender.DEFAULT, Contender.TUNED)
            .map(row::get)
            .filter(Objects::nonNull)
            .map(stock -> stock.median() / own.median())
            .min(Double::compare);
  }

  /** Every contender's but the floor's, for the workloads that stock Spark ran too. */
  Map<String, Map<Contender, Double>> warmSpeedups() {
    Map<String, Map<Contender, Double>> speedups = new LinkedHashMap<>();
    for (var row : times.getOrDefault(Phase.WARM, Map.of()).entrySet()) {
      Map<Contender, Double> ratios = new EnumMap<>(Contender.class);
      for (Contender contender : row.getValue().keySet()) {
        speedup(row.getValue(), contender).ifPresent(ratio -> ratios.put(contender, ratio));
      }
      ratios.remove(Contender.FLOOR);
      if (!ratios.isEmpty()) {
        speedups.put(row.getKey(), ratios);
      }
    }
    return speedups;
  }

  /** One Markdown table for each phase. */
  String tables(List<Contender> contenders) {
    StringBuilder text = new StringBuilder();
    times.forEach(
        (phase, rows) -> {
          List<List<String>> cells = new ArrayList<>();
          cells.add(line("Workload", contenders.stream().map(Contender::toString), phase.ratio));
          cells.add(Collections.nCopies(contenders.size() + 2, "---"));
          rows.forEach(
              (workload, row) ->
                  cells.add(
                      line(
                          workload,
                          contenders.stream()
                              .map(row::get)
                              .map(samples -> samples == null ? "" : samples.summary()),
                          speedup(row)
                              .map(ratio -> String.format(Locale.ROOT, "%.2fx", ratio))
                              .orElse(""))));
          text.append("\n" + phase.title + ": median (least-most)\n\n");
          appendAligned(cells, text);
        });
    return text.toString();
  }

  Map<String, Object> toJson() {
    Map<String, Object> json = new LinkedHashMap<>();
    times.forEach(
        (phase, rows) -> {
          Map<String, Object> byWorkload = new LinkedHashMap<>();
          rows.forEach(
              (workload, row) -> {
                Map<String, Object> entry = new LinkedHashMap<>();
                row.forEach(
                    (contender, samples) ->
                        entry.put(
                            contender.toString(),
                            Map.of(
                                "median",
                                samples.median(),
                                phase == Phase.SENT ? "megabytes" : "seconds",
                                samples.seconds())));
                speedup(row).ifPresent(ratio -> entry.put("speedup", ratio));
                byWorkload.put(workload, entry);
              });
          json.put(phase.name().toLowerCase(Locale.ROOT), byWorkload);
        });
    return json;
  }

  private static List<String> line(String first, Stream<String> middle, String last) {
    return Stream.concat(Stream.concat(Stream.of(first), middle), Stream.of(last)).toList();
  }

  private static void appendAligned(List<List<String>> cells, StringBuilder text) {
    for (List<String> line : cells) {
      for (int column = 0; column < line.size(); column++) {
        int width = 0;
        for (List<String> other : cells) {
          width = Math.max(width, other.get(column).length());
        }
        text.append("| ")
            .append(line.get(column))
            .append(" ".repeat(width - line.get(column).length() + 1));
      }
      text.append("|\n");
    }
  }
}

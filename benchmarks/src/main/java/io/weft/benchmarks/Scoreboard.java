package io.weft.benchmarks;

import io.weft.benchmarks.job.Outcome;
import io.weft.benchmarks.job.Run;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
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
    WARM_CPU("The executors' CPU time in warm runs, in seconds", "CPU speed-up"),
    COLD("Cold runs, in seconds", "Speed-up"),
    COLD_CPU("The executors' CPU time in cold runs, in seconds", "CPU speed-up"),
    QUERIES("Each query in warm runs, in seconds", "Speed-up"),
    SENT("Sent by the hosts in a cold run, in megabytes", "Stock / Weft"),
    DISK_READS("Reads of the disk in a warm run", "Stock / Weft"),
    DISK_READ("Read from the disk in a warm run, in megabytes", "Stock / Weft");

    final String title;
    final String ratio;

    Phase(String title, String ratio) {
      this.title = title;
      this.ratio = ratio;
    }

    String unit() {
      return switch (this) {
        case SENT, DISK_READ -> "megabytes";
        case DISK_READS -> "reads";
        default -> "seconds";
      };
    }
  }

  private final Map<Phase, Map<String, Map<Contender, Samples>>> times = new EnumMap<>(Phase.class);
  private final Map<String, Map<String, Set<Contender>>> answers = new LinkedHashMap<>();

  void add(Contender contender, Outcome outcome) {
    add(Phase.COLD, "start-up", contender, outcome.startUpSeconds());
    add(Phase.COLD, outcome.workload(), contender, outcome.cold().seconds());
    add(Phase.COLD_CPU, outcome.workload(), contender, outcome.cold().cpuSeconds());
    for (Run run : outcome.warm()) {
      add(Phase.WARM, outcome.workload(), contender, run.seconds());
      add(Phase.WARM_CPU, outcome.workload(), contender, run.cpuSeconds());
      run.partSeconds()
          .forEach(
              (query, seconds) ->
                  add(Phase.QUERIES, query + " in " + outcome.workload(), contender, seconds));
    }
    if (outcome.sentBytes() > 0) {
      add(Phase.SENT, outcome.workload(), contender, outcome.sentBytes() / 1e6);
    }
    if (outcome.disk().reads() > 0) {
      add(Phase.DISK_READS, outcome.workload(), contender, outcome.disk().reads());
      add(Phase.DISK_READ, outcome.workload(), contender, outcome.disk().bytes() / 1e6);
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
    return tables(contenders, EnumSet.allOf(Phase.class));
  }

  String tables(List<Contender> contenders, Set<Phase> phases) {
    StringBuilder text = new StringBuilder();
    var shown = new EnumMap<>(times);
    shown.keySet().retainAll(phases);
    shown.forEach(
        (phase, rows) -> {
          List<List<String>> cells = new ArrayList<>();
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
          text.append(
              TextTable.of(
                  line("Workload", contenders.stream().map(Contender::toString), phase.ratio),
                  cells));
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
                            Map.of("median", samples.median(), phase.unit(), samples.seconds())));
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
}

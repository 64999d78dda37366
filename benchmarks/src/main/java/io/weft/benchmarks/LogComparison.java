package io.weft.benchmarks;

import io.weft.benchmarks.ApplicationLog.Query;
import io.weft.benchmarks.ApplicationLog.Stage;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.ToDoubleFunction;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Two runs of one application, side by side. */
final class LogComparison {
  private static final List<String> HEADINGS =
      List.of(
          "Query and stages",
          "Off, s",
          "On, s",
          "Speed-up",
          "Off, CPU s",
          "On, CPU s",
          "CPU speed-up");
  private static final int LONGEST_LABEL = 60;

  /** Retries and samples read a little more. */
  private static final double INPUT_TOLERANCE = 0.02;

  private record Times(long millis, long cpuNanos) {
    static @Nullable Times of(@Nullable Query query) {
      return query == null || !query.hasEnded ? null : new Times(query.millis, query.cpuNanos());
    }

    static @Nullable Times of(@Nullable Stage stage) {
      return stage == null ? null : new Times(stage.millis, stage.cpuNanos);
    }

    Times plus(Query query) {
      return new Times(millis + query.millis, cpuNanos + query.cpuNanos());
    }
  }

  private final List<List<String>> rows = new ArrayList<>();
  private final List<String> differences = new ArrayList<>();

  LogComparison(ApplicationLog off, ApplicationLog on) {
    checkWhole(off, "first");
    checkWhole(on, "second");
    Times allOff = new Times(0, 0);
    Times allOn = allOff;
    List<Query> unmatched = new ArrayList<>(on.queries);
    for (Query query : off.queries) {
      Optional<Query> same =
          unmatched.stream().filter(other -> gist(other).equals(gist(query))).findFirst();
      if (same.isEmpty()) {
        differences.add("only the first ran '" + label(query) + "'");
        addRow(label(query), Times.of(query), null);
      } else {
        unmatched.remove(same.get());
        addQuery(query, same.get());
        if (query.hasEnded && same.get().hasEnded) {
          allOff = allOff.plus(query);
          allOn = allOn.plus(same.get());
        }
      }
    }
    for (Query query : unmatched) {
      differences.add("only the second ran '" + label(query) + "'");
      addRow(label(query), null, Times.of(query));
    }
    addRow("All that both ran", allOff, allOn);
  }

  String table() {
    return TextTable.of(HEADINGS, rows);
  }

  /** Empty if the logs are of the same work. */
  List<String> differences() {
    return differences;
  }

  private void checkWhole(ApplicationLog log, String which) {
    if (!log.hasEnded) {
      differences.add("the " + which + " log stops before its application's end");
    }
    if (log.isCompacted) {
      differences.add(
          "the history server has compacted the " + which + " log, which drops finished jobs");
    }
  }

  private void addQuery(Query off, Query on) {
    if (!off.hasEnded || !on.hasEnded) {
      differences.add("'" + label(off) + "' did not end, and is left out of the sum");
    } else if (off.failed != on.failed) {
      differences.add("'" + label(off) + "' failed in only one");
    } else if (distance(off.inputRecords(), on.inputRecords()) > INPUT_TOLERANCE) {
      differences.add(
          String.format(
              Locale.ROOT,
              "'%s' read %,d records in the first, and %,d in the second",
              label(off),
              off.inputRecords(),
              on.inputRecords()));
    }
    addRow(label(off), Times.of(off), Times.of(on));
    // Stages that run side by side are numbered by chance, so each goes with the most like it.
    List<Stage> unmatched = new ArrayList<>(on.stages);
    for (Stage stage : off.stages) {
      Stage same =
          unmatched.stream()
              .min(Comparator.comparingDouble(other -> distance(stage, other)))
              .filter(other -> distance(stage, other) < 1)
              .orElse(null);
      unmatched.remove(same);
      addRow(
          "  stage " + stage.id + " / " + (same == null ? "none" : same.id),
          Times.of(stage),
          Times.of(same));
    }
    unmatched.forEach(stage -> addRow("  stage none / " + stage.id, null, Times.of(stage)));
  }

  private void addRow(String label, @Nullable Times off, @Nullable Times on) {
    List<String> row = new ArrayList<>(List.of(label));
    for (ToDoubleFunction<Times> seconds :
        List.<ToDoubleFunction<Times>>of(
            times -> times.millis() / 1e3, times -> times.cpuNanos() / 1e9)) {
      row.add(off == null ? "" : decimal(seconds.applyAsDouble(off)));
      row.add(on == null ? "" : decimal(seconds.applyAsDouble(on)));
      row.add(
          off != null && on != null && seconds.applyAsDouble(on) > 0
              ? decimal(seconds.applyAsDouble(off) / seconds.applyAsDouble(on)) + "x"
              : "");
    }
    rows.add(row);
  }

  private static String decimal(double number) {
    return String.format(Locale.ROOT, "%.2f", number);
  }

  private static double distance(Stage one, Stage other) {
    return distance(one.inputRecords, other.inputRecords)
        + distance(one.readRecords, other.readRecords)
        + distance(one.writtenRecords, other.writtenRecords);
  }

  private static double distance(long one, long other) {
    return (double) Math.abs(one - other) / Math.max(1, Math.max(one, other));
  }

  /** Without the ids that Spark and tools put in descriptions, which differ in each run. */
  private static String gist(Query query) {
    return query.description.replaceAll("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}", "");
  }

  /** One line, with nothing that a terminal or the table would act on. */
  private static String label(Query query) {
    return StringUtils.abbreviate(
        query.description.replaceAll("[\\p{Cc}\\p{Cf}\\s|]+", " ").strip(), LONGEST_LABEL);
  }
}

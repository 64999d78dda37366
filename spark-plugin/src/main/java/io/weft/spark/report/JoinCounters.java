package io.weft.spark.report;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.LongSupplier;

/** The joins that Weft ran. Their figures are those of their plan nodes. */
public final class JoinCounters {
  /** One run of a join. */
  public record Join(
      String query, String description, LongSupplier rows, LongSupplier sortedTables) {}

  private final Deque<Join> latest = new ArrayDeque<>();
  private long converted;
  private long sortedInForgotten;

  public synchronized void add(Join join) {
    converted++;
    latest.addFirst(join);
    if (latest.size() > CounterTable.MOST_ENTRIES) {
      sortedInForgotten += latest.removeLast().sortedTables().getAsLong();
    }
  }

  synchronized Report.Joins totals() {
    return new Report.Joins(
        converted,
        sortedInForgotten
            + latest.stream().mapToLong(join -> join.sortedTables().getAsLong()).sum());
  }

  synchronized List<Details.Join> latestFirst() {
    return latest.stream()
        .map(
            join ->
                new Details.Join(
                    join.query(),
                    join.description(),
                    join.rows().getAsLong(),
                    join.sortedTables().getAsLong()))
        .toList();
  }
}

package io.weft.benchmarks;

import io.weft.benchmarks.LoggedStage.Count;
import io.weft.benchmarks.QueryPlan.Operator;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;

/**
 * The model behind {@code estimate}: what a stage does that Weft does faster, and the nanoseconds
 * of a task's time that each unit saves while there is little of it. {@code fit_estimate.py} finds
 * them from benchmarks' logs.
 */
enum Work {
  SHUFFLED_ROWS(300),
  SHUFFLED_BYTES(7.75),
  SHUFFLED_OBJECTS(667),
  SORT_NANOS(3.14),
  GROUPING_NANOS(0.308),
  DECIMALS(115),
  BROADCAST_JOIN_NANOS(0.154),

  /** From the manual's table of Python functions, which the script does not read. */
  PYTHON_BYTES(7);

  /**
   * A stage that takes longer for a row spends that time on something else, such as a slow scan.
   */
  private static final long MOST_NANOS_FOR_A_ROW = 1000;

  final double nanosSaved;

  Work(double nanosSaved) {
    this.nanosSaved = nanosSaved;
  }

  /** Half of the shuffled records count where they are written, and half where they are read. */
  long amountIn(LoggedStage stage) {
    long records = (stage.get(Count.WRITTEN_RECORDS) + stage.get(Count.READ_RECORDS)) / 2;
    return switch (this) {
      case SHUFFLED_ROWS -> stage.isSql ? records : 0;
      case SHUFFLED_BYTES -> sum(stage, named("Exchange"), Operator::dataBytes);
      case SHUFFLED_OBJECTS -> stage.isSql ? 0 : records;
      case SORT_NANOS ->
          records == 0 ? 0 : 1_000_000 * sum(stage, named("Sort"), Operator::sortMillis);
      case GROUPING_NANOS -> nanosFor(stage, Operator::groups, 1);
      case DECIMALS -> sum(stage, Operator::groups, each -> each.rowsIn() * each.decimals());
      case BROADCAST_JOIN_NANOS -> {
        Predicate<Operator> joins = named("BroadcastHashJoin");
        yield nanosFor(stage, joins, stage.operators.stream().filter(joins).count());
      }
      case PYTHON_BYTES ->
          sum(
              stage,
              named("ArrowEvalPython|.*MapIn(Arrow|Pandas)|FlatMapGroupsInPandas"),
              Operator::pythonBytes);
    };
  }

  /** Spark does not time these operators, so the stage's time stands in, {@code times} over. */
  private static long nanosFor(LoggedStage stage, Predicate<Operator> which, long times) {
    return Math.min(
        times * 1_000_000 * stage.get(Count.TASK_MILLIS),
        MOST_NANOS_FOR_A_ROW * sum(stage, which, Operator::rowsIn));
  }

  private static Predicate<Operator> named(String pattern) {
    return operator -> operator.name().matches(pattern);
  }

  private static long sum(
      LoggedStage stage, Predicate<Operator> which, ToLongFunction<Operator> amount) {
    return stage.operators.stream().filter(which).mapToLong(amount).sum();
  }
}

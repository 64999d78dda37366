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
  SHUFFLE_WRITE_NANOS(1.2),
  SHUFFLED_ROWS(300),
  SHUFFLED_BYTES(9.86),
  SHUFFLED_OBJECTS(1120),
  SORT_NANOS(2.09),
  GROUPS(627),
  DECIMALS(145),

  /** From the manual's table of Python functions, which the script does not read. */
  PYTHON_BYTES(7);

  final double nanosSaved;

  Work(double nanosSaved) {
    this.nanosSaved = nanosSaved;
  }

  /** Half of the shuffled records count where they are written, and half where they are read. */
  long amountIn(LoggedStage stage) {
    long records = (stage.get(Count.WRITTEN_RECORDS) + stage.get(Count.READ_RECORDS)) / 2;
    return switch (this) {
      case SHUFFLE_WRITE_NANOS -> stage.get(Count.SHUFFLE_WRITE_NANOS);
      case SHUFFLED_ROWS -> stage.isSql ? records : 0;
      case SHUFFLED_BYTES -> sum(stage, named("Exchange"), Operator::dataBytes);
      case SHUFFLED_OBJECTS -> stage.isSql ? 0 : records;
      case SORT_NANOS ->
          records == 0 ? 0 : 1_000_000 * sum(stage, named("Sort"), Operator::sortMillis);
      case GROUPS -> sum(stage, Operator::groups, Operator::rowsOut);
      case DECIMALS -> sum(stage, Operator::groups, each -> each.rowsIn() * each.decimals());
      case PYTHON_BYTES ->
          sum(
              stage,
              named("ArrowEvalPython|.*MapIn(Arrow|Pandas)|FlatMapGroupsInPandas"),
              Operator::pythonBytes);
    };
  }

  private static Predicate<Operator> named(String pattern) {
    return operator -> operator.name().matches(pattern);
  }

  private static long sum(
      LoggedStage stage, Predicate<Operator> which, ToLongFunction<Operator> amount) {
    return stage.operators.stream().filter(which).mapToLong(amount).sum();
  }
}

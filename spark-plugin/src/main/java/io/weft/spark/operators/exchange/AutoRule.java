package io.weft.spark.operators.exchange;

import io.weft.spark.columns.Layout;
import java.util.function.Supplier;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;

/** Where Arrow batches are faster than rows. The manual has the measurements behind it. */
public final class AutoRule {
  /** Beyond this, a map task's batches hold too few rows each. */
  private static final int MOST_PARTITIONS = 512;

  private static final ThreadLocal<Boolean> RESULT_BECOMES_ARROW =
      ThreadLocal.withInitial(() -> false);

  private AutoRule() {}

  /** Runs {@code planning} for a query whose result will be stored as Arrow batches. */
  public static <T> T forArrowResult(Supplier<T> planning) {
    RESULT_BECOMES_ARROW.set(true);
    try {
      return planning.get();
    } finally {
      RESULT_BECOMES_ARROW.remove();
    }
  }

  /** Only where columns come in or go out, so that a conversion is saved rather than added. */
  static boolean prefersArrow(ShuffleExchangeExec exchange, boolean yieldsResult) {
    SparkPlan input = exchange.child();
    boolean takesColumns =
        input.supportsColumnar()
            && !input.supportsRowBased()
            && RowPartitioner.knows(exchange.outputPartitioning());
    return (takesColumns || (yieldsResult && RESULT_BECOMES_ARROW.get()))
        && exchange.outputPartitioning().numPartitions() <= MOST_PARTITIONS
        && Layout.suits(exchange.schema());
  }
}

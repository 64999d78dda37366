package io.weft.spark.operators.exchange;

import io.weft.spark.columns.Layout;
import io.weft.spark.operators.exchange.plan.ArrowBatchesExec;
import io.weft.spark.operators.exchange.plan.TakesColumns;
import io.weft.spark.operators.exchange.plan.WeftExchange;
import io.weft.spark.shim.Iterators;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.physical.HashPartitioning;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.catalyst.plans.physical.RangePartitioning;
import org.apache.spark.sql.catalyst.plans.physical.RoundRobinPartitioning;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.CodegenSupport;
import org.apache.spark.sql.execution.ColumnarToRowExec;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AQEShuffleReadExec;
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec;
import org.apache.spark.sql.execution.exchange.Exchange;
import org.apache.spark.sql.execution.joins.SortMergeJoinExec;
import org.apache.spark.sql.types.UserDefinedType;

/**
 * Connects Arrow exchanges by columns to the operators beside them, once Spark has placed its own
 * transitions. Until then they count as rows, since Spark would otherwise run a union of them by
 * columns, which loses the partitioning that the plan relies on.
 */
public final class ConnectColumns extends Rule<SparkPlan> {
  @Override
  public SparkPlan apply(SparkPlan plan) {
    return connect(plan, /* mayLoop= */ conf().wholeStageEnabled());
  }

  /** {@code mayLoop} is whether the operators above let generated code loop over whole batches. */
  private SparkPlan connect(SparkPlan plan, boolean mayLoop) {
    if (plan instanceof ArrowBatchesExec) {
      return plan;
    }
    boolean loops =
        plan instanceof Exchange
            ? conf().wholeStageEnabled()
            : mayLoop && !Stages.needsCheckPerRow(plan);
    SparkPlan node = plan.mapChildren(child -> connect(child, loops));
    if (isArrow(node)
        && node.children().head() instanceof ColumnarToRowExec rows
        && canPartition(rows.child(), node.outputPartitioning())) {
      return node.withNewChildren(Iterators.list(List.of(rows.child())));
    }
    if (node instanceof TakesColumns taker && taker.takesColumns()) {
      return node.mapChildren(ConnectColumns::columnsOf);
    }
    // A sort or a shuffled join needs whole rows, which the exchange builds faster.
    if (node instanceof CodegenSupport generated
        && !(node instanceof SortExec || node instanceof SortMergeJoinExec)
        && generated.supportCodegen()
        && loops) {
      return node.mapChildren(
          child ->
              yieldsFlatBatches(child)
                  ? new ColumnarToRowExec(new ArrowBatchesExec(child))
                  : child);
    }
    return node;
  }

  private static SparkPlan columnsOf(SparkPlan rows) {
    if (yieldsFlatBatches(rows)) {
      return new ArrowBatchesExec(rows);
    }
    return rows instanceof ColumnarToRowExec converted
            && !converted.child().supportsRowBased()
            && isFlat(rows)
        ? converted.child()
        : rows;
  }

  private static boolean isFlat(SparkPlan plan) {
    return Arrays.stream(plan.schema().fields()).allMatch(field -> Layout.isFlat(field.dataType()));
  }

  private static boolean isArrow(SparkPlan plan) {
    return plan instanceof WeftExchange exchange
        && exchange.format() instanceof ArrowExchangeFormat;
  }

  /** Whether the partitioning gives the same on the columns of {@code source} as on its rows. */
  private boolean canPartition(SparkPlan source, Partitioning partitioning) {
    if (source.supportsRowBased()
        || source.schema().existsRecursively(type -> type instanceof UserDefinedType<?>)) {
      return false;
    }
    if (partitioning instanceof HashPartitioning || partitioning instanceof RangePartitioning) {
      return ((Expression) partitioning)
          .references()
          .iterator()
          .forall(key -> Layout.isFlat(key.dataType()));
    }
    // Spark deals out rows in the order of their bytes, so that a retry deals them alike.
    return partitioning instanceof RoundRobinPartitioning
        ? partitioning.numPartitions() == 1 || !conf().sortBeforeRepartition()
        : RowPartitioner.knows(partitioning);
  }

  /** Spark's views of nested columns differ from rows in corner cases, so those are made rows. */
  private static boolean yieldsFlatBatches(SparkPlan plan) {
    if (plan instanceof AQEShuffleReadExec read) {
      return yieldsFlatBatches(read.child());
    }
    SparkPlan exchange =
        plan instanceof ShuffleQueryStageExec stage ? (SparkPlan) stage.shuffle() : plan;
    return isArrow(exchange) && isFlat(plan);
  }
}

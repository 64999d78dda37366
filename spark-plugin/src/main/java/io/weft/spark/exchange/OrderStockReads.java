package io.weft.spark.exchange;

import io.weft.spark.conf.RepeatableOrder;
import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.catalyst.expressions.Ascending$;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.XxHash64;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AQEShuffleReadExec;
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec;
import org.apache.spark.sql.execution.exchange.Exchange;
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;

/**
 * Gives a {@link RepeatableOrder} to the shuffles that are left to Spark, whose reader takes blocks
 * as they arrive. It sorts what they yield by each row's hash.
 */
public final class OrderStockReads extends Rule<SparkPlan> {
  private final SparkContext spark;

  public OrderStockReads(SparkContext spark) {
    this.spark = spark;
  }

  @Override
  public SparkPlan apply(SparkPlan plan) {
    if (!RepeatableOrder.isWanted(spark)) {
      return plan;
    }
    // To AQE, an exchange at the root is the stage that is about to be written.
    return plan instanceof Exchange && conf().adaptiveExecutionEnabled()
        ? plan.mapChildren(this::order)
        : order(plan);
  }

  private SparkPlan order(SparkPlan plan) {
    SparkPlan node = plan instanceof AQEShuffleReadExec ? plan : plan.mapChildren(this::order);
    if (!readsStockShuffle(node)) {
      return node;
    }
    List<Expression> columns = new ArrayList<>();
    node.output().foreach(column -> columns.add((Expression) column));
    columns.removeIf(
        column -> column.dataType().existsRecursively(type -> type.typeName().equals("variant")));
    if (columns.isEmpty()) {
      return node;
    }
    SortOrder byHash =
        new SortOrder(
            new XxHash64(Iterators.list(columns), 42),
            Ascending$.MODULE$,
            Ascending$.MODULE$.defaultNullOrdering(),
            Iterators.list(List.of()));
    return new SortExec(Iterators.list(List.of(byHash)), /* global= */ false, node, 0);
  }

  private static boolean readsStockShuffle(SparkPlan plan) {
    if (plan instanceof AQEShuffleReadExec read) {
      return readsStockShuffle(read.child());
    }
    if (plan instanceof ReusedExchangeExec reused) {
      return readsStockShuffle(reused.child());
    }
    SparkPlan exchange =
        plan instanceof ShuffleQueryStageExec stage ? (SparkPlan) stage.shuffle() : plan;
    return exchange.getClass() == ShuffleExchangeExec.class;
  }
}

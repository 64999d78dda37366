package io.weft.spark.operators.exchange;

import static org.apache.spark.sql.types.DataTypes.DoubleType;
import static org.apache.spark.sql.types.DataTypes.FloatType;

import io.weft.spark.conf.RepeatableOrder;
import io.weft.spark.operators.sort.SortColumn;
import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.XxHash64;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateFunction;
import org.apache.spark.sql.catalyst.expressions.aggregate.Average;
import org.apache.spark.sql.catalyst.expressions.aggregate.Count;
import org.apache.spark.sql.catalyst.expressions.aggregate.Max;
import org.apache.spark.sql.catalyst.expressions.aggregate.Min;
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AQEShuffleReadExec;
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec;
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec;
import org.apache.spark.sql.execution.aggregate.HashAggregateExec;
import org.apache.spark.sql.execution.aggregate.ObjectHashAggregateExec;
import org.apache.spark.sql.execution.exchange.Exchange;
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;

/**
 * Gives a {@link RepeatableOrder} to the operators that lack one: to the shuffles that are left to
 * Spark, whose reader takes blocks as they arrive, and to hash aggregates, whose groups come in
 * another order once they spill.
 */
public final class MakeOrderRepeatable extends Rule<SparkPlan> {
  private static final Set<Class<?>> EXACT =
      Set.of(Average.class, Count.class, Max.class, Min.class, Sum.class);

  private final SparkContext spark;

  public MakeOrderRepeatable(SparkContext spark) {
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
    if ((node instanceof HashAggregateExec || node instanceof ObjectHashAggregateExec)
        && node instanceof BaseAggregateExec aggregate
        && aggregate.groupingExpressions().nonEmpty()) {
      return order(aggregate);
    }
    return readsStockShuffle(node) ? sortedByHash(node) : node;
  }

  private static SparkPlan order(BaseAggregateExec aggregate) {
    SparkPlan node = (SparkPlan) aggregate;
    if (aggregate.aggregateExpressions().forall(call -> isExact(call.aggregateFunction()))) {
      // A partial aggregate needs no distribution, and feeds only the next.
      return aggregate.requiredChildDistributionExpressions().isEmpty() ? node : sortedByHash(node);
    }
    SparkPlan sorting = aggregate.toSortAggregate();
    sorting.copyTagsFrom(node);
    return sorting.mapChildren(
        child -> new SortExec(sorting.requiredChildOrdering().head(), false, child, 0));
  }

  /** Whether its value is the same wherever a spill splits a group, unlike a sum of doubles. */
  private static boolean isExact(AggregateFunction function) {
    return EXACT.contains(function.getClass())
        && function
            .aggBufferAttributes()
            .forall(part -> !Set.of(FloatType, DoubleType).contains(part.dataType()));
  }

  private static SparkPlan sortedByHash(SparkPlan node) {
    List<Expression> columns = new ArrayList<>();
    node.output().foreach(column -> columns.add((Expression) column));
    columns.removeIf(
        column -> column.dataType().existsRecursively(type -> type.typeName().equals("variant")));
    if (columns.isEmpty()) {
      return node;
    }
    SortOrder byHash = SortColumn.ascending(new XxHash64(Iterators.list(columns), 42));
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

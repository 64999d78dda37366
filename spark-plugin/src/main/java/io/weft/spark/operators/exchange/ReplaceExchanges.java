package io.weft.spark.operators.exchange;

import io.weft.arrow.format.BatchLayout;
import io.weft.spark.columns.Layout;
import io.weft.spark.conf.Settings;
import io.weft.spark.operators.exchange.plan.ExchangeFormat;
import io.weft.spark.operators.exchange.plan.WeftExchange;
import io.weft.spark.runtime.Services;
import io.weft.spark.shuffle.ShufflePolicy;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;

/** Replaces Spark's exchanges with ones that carry rows or Arrow batches. */
public final class ReplaceExchanges extends Rule<SparkPlan> {
  @Override
  public SparkPlan apply(SparkPlan plan) {
    Optional<ShufflePolicy> policy = Services.find(ShufflePolicy.class);
    if (policy.isEmpty()) {
      return plan;
    }
    String wanted = Settings.EXCHANGE.read(conf());
    return replace(plan, /* isRoot= */ true, wanted, policy.get());
  }

  private static SparkPlan replace(
      SparkPlan plan, boolean isRoot, String wanted, ShufflePolicy policy) {
    SparkPlan node = plan.mapChildren(child -> replace(child, /* isRoot= */ false, wanted, policy));
    // A subclass is Weft's already, or another plugin's.
    if (node.getClass() != ShuffleExchangeExec.class
        || isSpecial(node)
        || !policy.carriesExchange(node.outputPartitioning().numPartitions())) {
      return node;
    }
    ShuffleExchangeExec stock = (ShuffleExchangeExec) node;
    SparkPlan exchange =
        new WeftExchange(
            stock.outputPartitioning(),
            stock.child(),
            stock.shuffleOrigin(),
            stock.advisoryPartitionSize(),
            choose(stock, isRoot, wanted));
    exchange.copyTagsFrom(stock);
    return exchange;
  }

  /** Later Sparks add switches to the four arguments, such as that of a pipelined shuffle. */
  private static boolean isSpecial(SparkPlan exchange) {
    return IntStream.range(4, exchange.productArity())
        .anyMatch(i -> !Boolean.FALSE.equals(exchange.productElement(i)));
  }

  private static ExchangeFormat choose(
      ShuffleExchangeExec exchange, boolean isRoot, String wanted) {
    if (wanted.equals("rows")
        || (wanted.equals("auto") && !AutoRule.prefersArrow(exchange, isRoot))) {
      return new RowExchangeFormat("");
    }
    if (!Layout.fitsLevels(exchange.schema(), 1 + BatchLayout.MOST_LEVELS)) {
      return new RowExchangeFormat(
          "a column is nested more than " + BatchLayout.MOST_LEVELS + " levels deep");
    }
    return Layout.findUnsupported(exchange.schema())
        .<ExchangeFormat>map(
            type -> new RowExchangeFormat(type.simpleString() + " has no Arrow form"))
        .orElseGet(ArrowExchangeFormat::new);
  }
}

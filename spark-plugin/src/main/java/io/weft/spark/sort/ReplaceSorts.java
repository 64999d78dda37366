package io.weft.spark.sort;

import io.weft.spark.runtime.Services;
import io.weft.spark.shim.Iterators;
import io.weft.spark.sort.plan.RowSorter;
import io.weft.spark.sort.plan.SortMethod;
import io.weft.spark.sort.plan.WeftSort;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SortPrefixUtils;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeLike;

/**
 * Gives a {@link PartitionSorter} to the sorts before and after a shuffle for which Spark would
 * compare rows. It has a radix sort of its own only for a single number.
 */
public final class ReplaceSorts extends Rule<SparkPlan> {
  /** Whether that is wanted in the calling thread's session. */
  public record Policy(BooleanSupplier isOn) {}

  private enum ByColumns implements SortMethod {
    INSTANCE;

    @Override
    public RowSorter sorter(WeftSort sort) {
      return new PartitionSorter(sort);
    }
  }

  @Override
  public SparkPlan apply(SparkPlan plan) {
    boolean isOn =
        Services.find(Policy.class).filter(policy -> policy.isOn().getAsBoolean()).isPresent();
    return isOn
            && plan.exists(
                node ->
                    node instanceof ShuffleExchangeLike || node instanceof ShuffleQueryStageExec)
        ? replace(plan)
        : plan;
  }

  private static SparkPlan replace(SparkPlan plan) {
    SparkPlan node = plan.mapChildren(ReplaceSorts::replace);
    if (node.getClass() != SortExec.class || !suits((SortExec) node)) {
      return node;
    }
    SortExec stock = (SortExec) node;
    SparkPlan sort =
        new WeftSort(
            stock.sortOrder(),
            stock.global(),
            stock.child(),
            stock.testSpillFrequency(),
            ByColumns.INSTANCE);
    sort.copyTagsFrom(stock);
    return sort;
  }

  private static boolean suits(SortExec sort) {
    List<SortOrder> keys = Iterators.javaList(sort.sortOrder());
    return !SortColumn.leading(keys, Iterators.javaList(sort.output())).isEmpty()
        && (keys.size() > 1 || !SortPrefixUtils.canSortFullyWithPrefix(keys.get(0)))
        && keys.stream().allMatch(SortOrder::deterministic);
  }
}

package io.weft.spark.operators.sort;

import io.weft.spark.conf.RepeatableOrder;
import io.weft.spark.operators.sort.plan.RowSorter;
import io.weft.spark.operators.sort.plan.SortMethod;
import io.weft.spark.operators.sort.plan.WeftSort;
import io.weft.spark.runtime.Services;
import java.util.function.BooleanSupplier;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SortPrefixUtils;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeLike;
import org.apache.spark.sql.execution.joins.SortMergeJoinExec;

/**
 * Gives a {@link PartitionSorter} to the sorts before and after a shuffle that feed a merge join,
 * or for which Spark would compare rows. It has a radix sort of its own only for a single number.
 */
public final class ReplaceSorts extends Rule<SparkPlan> {
  /** Whether that is wanted in the calling thread's session. */
  public record Policy(BooleanSupplier isOn) {}

  private record ByColumns(boolean feedsJoin, boolean nullsMoveTies) implements SortMethod {
    @Override
    public RowSorter sorter(WeftSort sort) {
      return new PartitionSorter(sort, nullsMoveTies);
    }
  }

  private final SparkContext spark;

  public ReplaceSorts(SparkContext spark) {
    this.spark = spark;
  }

  /** Weft leaves other plans alone. */
  public static boolean hasShuffle(SparkPlan plan) {
    return plan.exists(
        node -> node instanceof ShuffleExchangeLike || node instanceof ShuffleQueryStageExec);
  }

  @Override
  public SparkPlan apply(SparkPlan plan) {
    boolean isOn =
        Services.find(Policy.class).filter(policy -> policy.isOn().getAsBoolean()).isPresent();
    // The order of Spark's ties depends on where it spills.
    boolean takesAll = RepeatableOrder.isWanted(spark);
    return isOn && (takesAll || hasShuffle(plan))
        ? replace(plan, /* feedsJoin= */ false, takesAll)
        : plan;
  }

  private SparkPlan replace(SparkPlan plan, boolean feedsJoin, boolean takesAll) {
    SparkPlan node =
        plan.mapChildren(child -> replace(child, plan instanceof SortMergeJoinExec, takesAll));
    if (node.getClass() != SortExec.class) {
      return node;
    }
    SortExec stock = (SortExec) node;
    SortOrder first = stock.sortOrder().head();
    boolean isOneNumber =
        stock.sortOrder().size() == 1 && SortPrefixUtils.canSortFullyWithPrefix(first);
    if (!SortColumn.suits(first.dataType())
        || !stock.sortOrder().forall(SortOrder::deterministic)
        || (isOneNumber && !feedsJoin && !takesAll)) {
      return node;
    }
    boolean nullsMoveTies =
        isOneNumber
            && conf().enableRadixSort()
            && !takesAll
            && NullKeys.canOccur(first.child(), stock.child());
    SparkPlan sort =
        new WeftSort(
            stock.sortOrder(),
            stock.global(),
            stock.child(),
            stock.testSpillFrequency(),
            new ByColumns(feedsJoin, nullsMoveTies));
    sort.copyTagsFrom(stock);
    return sort;
  }
}

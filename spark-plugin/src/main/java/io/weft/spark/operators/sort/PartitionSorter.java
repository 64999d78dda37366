package io.weft.spark.operators.sort;

import io.weft.spark.operators.rows.Binding;
import io.weft.spark.operators.rows.OperatorContext;
import io.weft.spark.operators.sort.plan.RowSorter;
import io.weft.spark.operators.sort.plan.WeftSort;
import io.weft.spark.shim.Iterators;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/** One partition's sort for a {@link WeftSort}, whose metrics it keeps. */
final class PartitionSorter implements RowSorter {
  private final WeftSort plan;
  private final OperatorContext context = OperatorContext.ofThisTask();
  private final SpillingSorter sorter;
  private final SortColumn firstKey;

  /** Whether rows can be left out with no change to the order of the others. */
  private final boolean mayDropRows;

  private @Nullable FirstKeys wanted;

  PartitionSorter(WeftSort plan, boolean nullsMoveTies) {
    this.plan = plan;
    List<SortOrder> keys =
        Iterators.javaList(plan.sortOrder()).stream()
            .map(key -> (SortOrder) Binding.bind(key, plan))
            .toList();
    this.firstKey = new SortColumn(keys.get(0));
    this.mayDropRows = !nullsMoveTies;
    this.sorter =
        new SpillingSorter(
            context,
            new SortKeys(keys, plan.output().size(), nullsMoveTies),
            plan.longMetric("spillSize"));
  }

  @Override
  public void insert(UnsafeRow row) {
    if (wanted == null
        || !wanted.isAwake()
        || !(firstKey.isNull(row) || wanted.lacks(firstKey.word(row, 0)))) {
      sorter.insert(row);
    }
  }

  void keepOnlyKeysOf(PartitionSorter other) {
    wanted = mayDropRows ? other.sorter.firstKeys() : null;
  }

  @Override
  public scala.collection.Iterator<UnsafeRow> sort() {
    wanted = null;
    sorter.sort();
    plan.longMetric("sortTime").add(TimeUnit.NANOSECONDS.toMillis(sorter.sortNanos()));
    plan.longMetric("peakMemory").add(sorter.peakBytes());
    context.task().taskMetrics().incPeakExecutionMemory(sorter.peakBytes());
    return Iterators.toScala(sorter);
  }

  @Override
  public void close() {
    sorter.close();
  }
}

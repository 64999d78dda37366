package io.weft.spark.sort;

import io.weft.spark.batches.Binding;
import io.weft.spark.rows.OperatorContext;
import io.weft.spark.shim.Iterators;
import io.weft.spark.sort.plan.RowSorter;
import io.weft.spark.sort.plan.WeftSort;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** One partition's sort for a {@link WeftSort}, whose metrics it keeps. */
final class PartitionSorter implements RowSorter {
  private final WeftSort plan;
  private final OperatorContext context = OperatorContext.ofThisTask();
  private final SpillingSorter sorter;

  PartitionSorter(WeftSort plan, boolean nullsMoveTies) {
    this.plan = plan;
    List<SortOrder> keys =
        Iterators.javaList(plan.sortOrder()).stream()
            .map(key -> (SortOrder) Binding.bind(key, plan))
            .toList();
    this.sorter =
        new SpillingSorter(
            context,
            new SortKeys(keys, plan.output().size(), nullsMoveTies),
            plan.longMetric("spillSize"));
  }

  @Override
  public void insert(UnsafeRow row) {
    sorter.insert(row);
  }

  @Override
  public scala.collection.Iterator<UnsafeRow> sort() {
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

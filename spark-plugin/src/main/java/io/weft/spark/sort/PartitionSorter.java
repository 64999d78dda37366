package io.weft.spark.sort;

import io.weft.spark.shim.Iterators;
import io.weft.spark.sort.plan.RowSorter;
import io.weft.spark.sort.plan.WeftSort;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.BaseOrdering;
import org.apache.spark.sql.catalyst.expressions.RowOrdering$;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/** One partition's sort for a {@link WeftSort}, whose metrics it keeps. */
final class PartitionSorter implements RowSorter {
  private final WeftSort plan;
  private final TaskContext task = TaskContext.get();
  private final SpillingSorter sorter;

  /** Generated only if some ties, or a merge, need it. */
  private @Nullable BaseOrdering ordering;

  PartitionSorter(WeftSort plan) {
    this.plan = plan;
    List<SortOrder> keys = Iterators.javaList(plan.sortOrder());
    List<SortKey> columns = SortColumn.leading(keys, Iterators.javaList(plan.output()));
    this.sorter =
        new SpillingSorter(
            task,
            plan.output().size(),
            new SortKeys(columns, columns.size() < keys.size(), this::compare),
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
    task.taskMetrics().incPeakExecutionMemory(sorter.peakBytes());
    return Iterators.toScala(sorter);
  }

  @Override
  public void close() {
    sorter.close();
  }

  private int compare(UnsafeRow one, UnsafeRow other) {
    if (ordering == null) {
      ordering = RowOrdering$.MODULE$.create(plan.sortOrder(), plan.output());
    }
    return ordering.compare(one, other);
  }
}

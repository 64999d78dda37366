package io.weft.spark.sort;

import static java.util.Objects.requireNonNull;

import io.weft.spark.batches.Iterators;
import io.weft.spark.rows.RevocableMemory;
import io.weft.spark.rows.RowPages;
import io.weft.spark.sort.plan.RowSorter;
import io.weft.spark.sort.plan.WeftSort;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BaseOrdering;
import org.apache.spark.sql.catalyst.expressions.RowOrdering$;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.UnsafeExternalRowSorter;
import org.jspecify.annotations.Nullable;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/**
 * Sorts in memory for as long as it has that. It can hand over to Spark's sorter, which spills,
 * between any two rows that come in or go out.
 */
final class ColumnSorter extends AbstractIterator<UnsafeRow> implements RowSorter {
  private final WeftSort plan;
  private final TaskContext task = TaskContext.get();
  private final RevocableMemory memory = RevocableMemory.of(task);
  private final int fields;
  private final UnsafeRow row;
  private final long spilledBefore = task.taskMetrics().memoryBytesSpilled();

  private @Nullable RowPages rows = new RowPages(memory::reserve, /* hasKeys= */ false);
  private @Nullable SortedRows sorted;
  private @Nullable UnsafeExternalRowSorter sparks;
  private Iterator<InternalRow> sparksOutput = Iterators.toScala(Collections.emptyIterator());

  /** Generated only if some ties need it. */
  private @Nullable BaseOrdering ordering;

  ColumnSorter(WeftSort plan) {
    this.plan = plan;
    this.fields = plan.output().size();
    this.row = new UnsafeRow(fields);
  }

  @Override
  public void insert(UnsafeRow next) {
    if (rows == null || memory.isRevoked() || rows.add(next) == 0) {
      handOver();
      insertInSparks(next);
    }
  }

  @Override
  public Iterator<UnsafeRow> sort() {
    if (rows != null && memory.reserve((long) rows.count() * WordSort.BYTES_PER_ENTRY)) {
      long start = System.nanoTime();
      List<SortOrder> keys = Iterators.javaList(plan.sortOrder());
      List<SortColumn> columns = SortColumn.leading(keys, Iterators.javaList(plan.output()));
      sorted = new SortedRows(rows, fields, columns, columns.size() < keys.size(), this::compare);
      rows = null;
      record(System.nanoTime() - start, memory.peak());
    } else {
      finishInSparks();
    }
    return this;
  }

  @Override
  public boolean hasNext() {
    if (sorted != null && !sorted.hasNext()) {
      close();
    }
    return sorted != null || sparksOutput.hasNext();
  }

  @Override
  public UnsafeRow next() {
    if (sorted != null && memory.isRevoked()) {
      finishInSparks();
    }
    if (sorted == null) {
      return (UnsafeRow) sparksOutput.next();
    }
    task.killTaskIfInterrupted();
    sorted.readNext(row);
    return row;
  }

  /** The last row stays valid, as its page does. */
  @Override
  public void close() {
    rows = null;
    sorted = null;
    memory.release();
  }

  private void handOver() {
    if (sparks == null) {
      sparks = plan.createSorter();
      if (rows != null) {
        rows.drain(row, this::insertInSparks);
      } else if (sorted != null) {
        sorted.drain(row, this::insertInSparks);
      }
      close();
      plan.longMetric("numHandedOver").add(1);
    }
  }

  private void insertInSparks(UnsafeRow next) {
    try {
      requireNonNull(sparks).insertRow(next);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void finishInSparks() {
    handOver();
    try {
      sparksOutput = requireNonNull(sparks).sort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    record(sparks.getSortTimeNanos(), sparks.getPeakMemoryUsage());
    plan.longMetric("spillSize").add(task.taskMetrics().memoryBytesSpilled() - spilledBefore);
  }

  private void record(long nanos, long peakBytes) {
    plan.longMetric("sortTime").add(TimeUnit.NANOSECONDS.toMillis(nanos));
    plan.longMetric("peakMemory").add(peakBytes);
    task.taskMetrics().incPeakExecutionMemory(peakBytes);
  }

  private int compare(UnsafeRow one, UnsafeRow other) {
    if (ordering == null) {
      ordering = RowOrdering$.MODULE$.create(plan.sortOrder(), plan.output());
    }
    return ordering.compare(one, other);
  }
}

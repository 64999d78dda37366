package io.weft.spark.sort;

import io.weft.spark.rows.RevocableMemory;
import io.weft.spark.rows.RowFile;
import io.weft.spark.rows.RowPages;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.metric.SQLMetric;

/**
 * A stable sort that can give up its memory between any two rows that come in or go out. Unlike
 * Spark's sorter it goes on when the task has no memory left, so it can start in mid-task.
 */
public final class SpillingSorter implements Iterator<UnsafeRow> {
  /** Each is an open file while they are merged. */
  private static final int MOST_RUNS = 200;

  private static final int ROWS_PER_RESERVATION = 1 << 12;

  private final TaskContext task;
  private final int fields;
  private final SortKeys order;
  private final SQLMetric spillSize;
  private final RevocableMemory memory;
  private final List<RowFile> runs = new ArrayList<>();
  private RowPages rows;
  private Iterator<UnsafeRow> output = Collections.emptyIterator();

  private long sortNanos;

  public SpillingSorter(TaskContext task, int fields, SortKeys order, SQLMetric spillSize) {
    this.spillSize = spillSize;
    this.task = task;
    this.fields = fields;
    this.order = order;
    this.memory = RevocableMemory.of(task);
    this.rows = newPages();
  }

  public void insert(UnsafeRow row) {
    while (!tryInsert(row)) {
      spill(sortPages());
    }
  }

  /** Ends the input. A row of the output is valid until the next is asked for. */
  public void sort() {
    Iterator<UnsafeRow> last = sortPages();
    if (runs.isEmpty()) {
      output = last;
    } else {
      spill(last);
      output = new MergedRuns(runs, order.whole());
    }
  }

  @Override
  public boolean hasNext() {
    if (output.hasNext()) {
      return true;
    }
    close();
    return false;
  }

  @Override
  public UnsafeRow next() {
    task.killTaskIfInterrupted();
    if (memory.isRevoked()) {
      spill(output);
      output = runs.get(0).read();
    }
    return output.next();
  }

  /** The last row stays valid. */
  public void close() {
    output = Collections.emptyIterator();
    rows = newPages();
    memory.release();
    deleteRuns();
  }

  long sortNanos() {
    return sortNanos;
  }

  long peakBytes() {
    return memory.peak();
  }

  private boolean tryInsert(UnsafeRow row) {
    boolean hasEntry =
        rows.count() % ROWS_PER_RESERVATION != 0
            || reserve((long) ROWS_PER_RESERVATION * WordSort.BYTES_PER_ENTRY);
    return hasEntry && !memory.isRevoked() && rows.add(row) != 0;
  }

  /** A run's first row is taken however long it is. */
  private boolean reserve(long bytes) {
    return memory.reserve(bytes) || rows.count() == 0;
  }

  private RowPages newPages() {
    return new RowPages(this::reserve, /* hasKeys= */ false);
  }

  private Iterator<UnsafeRow> sortPages() {
    long start = System.nanoTime();
    Iterator<UnsafeRow> sorted = new SortedRows(rows, fields, order);
    rows = newPages();
    sortNanos += System.nanoTime() - start;
    return sorted;
  }

  private void spill(Iterator<UnsafeRow> sorted) {
    if (sorted.hasNext()) {
      RowFile run = write(sorted);
      runs.add(run);
      spillSize.add(run.rowBytes());
    }
    memory.release();
    if (runs.size() == MOST_RUNS) {
      RowFile merged = write(new MergedRuns(runs, order.whole()));
      deleteRuns();
      runs.add(merged);
    }
  }

  private RowFile write(Iterator<UnsafeRow> sorted) {
    RowFile run = new RowFile(task, fields);
    sorted.forEachRemaining(run::add);
    run.finish();
    return run;
  }

  private void deleteRuns() {
    runs.forEach(RowFile::delete);
    runs.clear();
  }
}

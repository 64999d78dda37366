package io.weft.spark.sort;

import io.weft.spark.rows.RowFile;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.PriorityQueue;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/** Merges sorted runs, none of them empty. Of equal rows, the earlier run's comes first. */
final class MergedRuns implements Iterator<UnsafeRow> {
  private static final class Run {
    final int number;
    final Iterator<UnsafeRow> rest;
    UnsafeRow head;

    Run(int number, Iterator<UnsafeRow> rows) {
      this.number = number;
      this.rest = rows;
      this.head = rows.next();
    }
  }

  private final PriorityQueue<Run> waiting;

  /** It moves on only at the next call, since its row is still in use. */
  private @Nullable Run last;

  MergedRuns(List<RowFile> runs, Comparator<UnsafeRow> order) {
    this.waiting =
        new PriorityQueue<>(
            Comparator.<Run, UnsafeRow>comparing(run -> run.head, order)
                .thenComparingInt(run -> run.number));
    runs.forEach(run -> waiting.add(new Run(waiting.size(), run.read())));
  }

  @Override
  public boolean hasNext() {
    return !waiting.isEmpty() || (last != null && last.rest.hasNext());
  }

  @Override
  public UnsafeRow next() {
    if (last != null && last.rest.hasNext()) {
      last.head = last.rest.next();
      waiting.add(last);
    }
    last = waiting.remove();
    return last.head;
  }
}

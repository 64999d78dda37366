package io.weft.spark.operators.sort;

import io.weft.spark.operators.rows.RowFile;
import java.util.Iterator;
import java.util.List;
import java.util.PriorityQueue;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/**
 * Merges sorted runs. Of equal rows, the earlier run's comes first. A file's long row waits as its
 * label, and is read only when its turn has come.
 */
final class MergedRuns implements Iterator<UnsafeRow> {
  private final class Run implements Comparable<Run> {
    final int number;
    final Iterator<UnsafeRow> rest;
    UnsafeRow head;
    boolean isNull;
    long word;

    Run(int number, Iterator<UnsafeRow> rows) {
      this.number = number;
      this.rest = rows;
      this.head = moveOn();
    }

    UnsafeRow moveOn() {
      head = rest instanceof RowFile.Reader file ? file.nextHead() : rest.next();
      isNull = first.isNull(head);
      word = isNull ? 0 : first.word(head, 0);
      return head;
    }

    @Override
    public int compareTo(Run other) {
      if (isNull != other.isNull) {
        return isNull == first.nullsFirst() ? -1 : 1;
      }
      if (word != other.word) {
        return Long.compareUnsigned(word, other.word);
      }
      int byKeys = order.isOneWord() ? 0 : order.compare(head, other.head);
      return byKeys != 0 ? byKeys : Integer.compare(number, other.number);
    }
  }

  private final SortKeys order;
  private final SortColumn first;
  private final PriorityQueue<Run> waiting = new PriorityQueue<>();
  private final UnsafeRow longRow;

  /** It moves on only at the next call, since its row is still in use. */
  private @Nullable Run last;

  /** {@code newest} comes after all of the files. */
  MergedRuns(List<RowFile> files, Iterator<UnsafeRow> newest, SortKeys order) {
    this.order = order;
    this.first = order.leading().get(0);
    this.longRow = new UnsafeRow(order.fields());
    files.forEach(file -> waiting.add(new Run(waiting.size(), file.read())));
    if (newest.hasNext()) {
      waiting.add(new Run(waiting.size(), newest));
    }
  }

  @Override
  public boolean hasNext() {
    return !waiting.isEmpty() || (last != null && last.rest.hasNext());
  }

  @Override
  public UnsafeRow next() {
    if (last != null && last.rest.hasNext()) {
      last.moveOn();
      waiting.add(last);
    }
    last = waiting.remove();
    return last.rest instanceof RowFile.Reader file ? file.whole(longRow) : last.head;
  }
}

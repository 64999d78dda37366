package io.weft.spark.sort;

import io.weft.spark.rows.RowPages;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/**
 * Yields stored rows in order, with ties as they were stored. It sorts by the first key at once,
 * and by the others only when it reaches a run of ties, whose rows are then in the cache anyway.
 */
final class SortedRows implements Iterator<UnsafeRow> {
  /** Rows that tie in so many words are compared instead, which bounds the recursion. */
  private static final int MOST_WORDS = 48;

  /** This many rows are read in one go, so that their cache misses overlap. */
  private static final int GROUP = 32;

  private final RowPages rows;
  private final SortKey[] keys;
  private final SortKeys order;
  private final WordSort entries;
  private final UnsafeRow one;
  private final UnsafeRow other;
  private final UnsafeRow result;

  /** Where the rows begin and end whose first key is not null. */
  private final int valuesFrom;

  private final int valuesTo;
  private int next;
  private int sortedTo;
  private int touchedTo;

  @SuppressWarnings("UnusedVariable") // keeps the compiler from dropping those reads
  private long touched;

  SortedRows(RowPages rows, int fields, SortKeys order) {
    this.rows = rows;
    this.keys = order.leading().toArray(SortKey[]::new);
    this.order = order;
    this.entries = new WordSort(rows.count());
    this.one = new UnsafeRow(fields);
    this.other = new UnsafeRow(fields);
    this.result = new UnsafeRow(fields);
    rows.forEachPosition(position -> entries.positions[next++] = position);
    next = 0;
    int nulls = sortByWord(0, rows.count(), keys[0], 0);
    this.valuesFrom = keys[0].nullsFirst() ? nulls : 0;
    this.valuesTo = valuesFrom + rows.count() - nulls;
  }

  @Override
  public boolean hasNext() {
    return next < entries.positions.length;
  }

  @Override
  public UnsafeRow next() {
    if (next == sortedTo) {
      sortNextRun();
    }
    touchTo(next + 1);
    rows.read(entries.positions[next++], result);
    return result;
  }

  private void sortNextRun() {
    if (next < valuesFrom || next >= valuesTo) {
      sortedTo = next < valuesFrom ? valuesFrom : entries.positions.length;
      sort(next, sortedTo, 1, 0, 1);
    } else {
      sortedTo = endOfRun(next, valuesTo);
      touchTo(Math.min(sortedTo, next + GROUP));
      sortRun(next, sortedTo, 0, 0, 1);
    }
  }

  private void touchTo(int end) {
    if (end > touchedTo) {
      int to = Math.min(end + GROUP, entries.positions.length);
      long sum = 0;
      for (int i = touchedTo; i < to; i++) {
        sum += rows.touch(entries.positions[i]);
      }
      touched = sum;
      touchedTo = to;
    }
  }

  /** For rows that tie up to word {@code number} of {@code key}, the last of {@code depth}. */
  private void sortRun(int from, int to, int key, int number, int depth) {
    if (keys[key].goesOnAfter(entries.words[from])) {
      sort(from, to, key, number + 1, depth);
    } else {
      sort(from, to, key + 1, 0, depth);
    }
  }

  /** For rows that tie in the {@code depth} words before word {@code number} of {@code key}. */
  private void sort(int from, int to, int key, int number, int depth) {
    if (to - from < 2 || (key == keys.length && !order.hasOtherKeys())) {
      return;
    }
    if (key == keys.length || depth == MOST_WORDS) {
      sortByComparing(from, to);
      return;
    }
    int nulls = sortByWord(from, to, keys[key], number);
    boolean nullsFirst = keys[key].nullsFirst();
    sort(nullsFirst ? from : to - nulls, nullsFirst ? from + nulls : to, key + 1, 0, depth + 1);
    int end = nullsFirst ? to : to - nulls;
    for (int start = nullsFirst ? from + nulls : from; start < end; ) {
      int stop = endOfRun(start, end);
      if (stop - start > 1) {
        sortRun(start, stop, key, number, depth + 1);
      }
      start = stop;
    }
  }

  private int endOfRun(int start, int limit) {
    long[] words = entries.words;
    int end = start + 1;
    while (end < limit && words[end] == words[start]) {
      end++;
    }
    return end;
  }

  /** Returns how many are null, which have no words. */
  private int sortByWord(int from, int to, SortKey key, int number) {
    int[] positions = entries.positions;
    int nulls = 0;
    for (int i = from; i < to; i++) {
      int position = positions[i];
      rows.read(position, one);
      if (key.isNull(one)) {
        entries.sparePositions[nulls++] = position;
      } else {
        positions[i - nulls] = position;
        entries.words[i - nulls] = key.word(one, number);
      }
    }
    int start = from;
    if (nulls > 0) {
      if (key.nullsFirst()) {
        start += nulls;
        System.arraycopy(positions, from, positions, start, to - start);
        System.arraycopy(entries.words, from, entries.words, start, to - start);
      }
      System.arraycopy(
          entries.sparePositions, 0, positions, key.nullsFirst() ? from : to - nulls, nulls);
    }
    entries.sort(start, start + to - from - nulls);
    return nulls;
  }

  /** By merging, since the library sorts only objects stably. */
  private void sortByComparing(int from, int to) {
    if (to - from < 2) {
      return;
    }
    int middle = (from + to) >>> 1;
    sortByComparing(from, middle);
    sortByComparing(middle, to);
    int[] positions = entries.positions;
    if (!isAfter(positions[middle - 1], positions[middle])) {
      return;
    }
    int[] firstHalf = entries.sparePositions;
    System.arraycopy(positions, from, firstHalf, from, middle - from);
    for (int left = from, right = middle, place = from; left < middle; place++) {
      positions[place] =
          right < to && isAfter(firstHalf[left], positions[right])
              ? positions[right++]
              : firstHalf[left++];
    }
  }

  private boolean isAfter(int position, int otherPosition) {
    rows.read(position, one);
    rows.read(otherPosition, other);
    return order.whole().compare(one, other) > 0;
  }
}

package io.weft.spark.operators.join;

import io.weft.spark.operators.sort.SortColumn;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** One row's join keys as words, which outlast the row, and compare as the keys sort. */
final class KeyWords {
  private final SortColumn[] columns;
  private long[] words = new long[4];
  private int length;

  KeyWords(List<SortOrder> keys) {
    this.columns = keys.stream().map(SortColumn::new).toArray(SortColumn[]::new);
  }

  /** False if a key is null, so that the row can match nothing. */
  boolean read(UnsafeRow row) {
    length = 0;
    for (SortColumn column : columns) {
      if (column.isNull(row)) {
        return false;
      }
      int number = 0;
      long word;
      do {
        word = column.word(row, number++);
        add(word);
      } while (column.goesOnAfter(word));
    }
    return true;
  }

  void copyFrom(KeyWords other) {
    length = 0;
    for (int i = 0; i < other.length; i++) {
      add(other.words[i]);
    }
  }

  /** No key's words are the start of another's, so both end together or differ before. */
  int compareTo(KeyWords other) {
    int i = 0;
    while (i < length - 1 && words[i] == other.words[i]) {
      i++;
    }
    return Long.compareUnsigned(words[i], other.words[i]);
  }

  private void add(long word) {
    if (length == words.length) {
      words = Arrays.copyOf(words, 2 * length);
    }
    words[length++] = word;
  }
}

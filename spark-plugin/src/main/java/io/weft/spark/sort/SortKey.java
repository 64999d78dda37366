package io.weft.spark.sort;

import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** A key whose values are read as words, which compare as unsigned numbers. */
public interface SortKey {
  boolean nullsFirst();

  boolean isNull(UnsafeRow row);

  /** Word {@code number} of the value that {@link #isNull} has just denied to be null. */
  long word(UnsafeRow row, int number);

  /** Whether the values that have this word have another. */
  boolean goesOnAfter(long word);
}

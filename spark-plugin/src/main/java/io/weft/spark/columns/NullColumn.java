package io.weft.spark.columns;

import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;

/** The type whose only value is null, which has no buffers in Arrow. */
final class NullColumn extends Column {
  @Override
  boolean hasValidity() {
    return false;
  }

  @Override
  long unsafeLength(int from, int to, boolean inArray) {
    return 0;
  }

  @Override
  void addValue(SpecializedGetters source, int ordinal) {}

  @Override
  void addPlaceholder() {}

  @Override
  void reorderValues(int[] order) {}

  @Override
  long valuesLength(int from, int to) {
    return 0;
  }

  @Override
  void writeValues(int from, int to, BatchOutput out) {}
}

package io.weft.spark.columns;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;

/** One column's values, gathered on the JVM's heap until they are cut into batches. */
abstract class Column {
  static final int STEP_BYTES = 1 << 20;

  private static final int LARGEST_ARRAY = Integer.MAX_VALUE - 16;
  private static final int FIRST_CAPACITY = 64;

  /** Values past its end are not null, so a column without nulls never touches it. */
  private boolean[] nulls = new boolean[0];

  private boolean hasNulls;
  int count;

  static Column of(DataType type) {
    Layout layout = Layout.of(type);
    return layout.isBytes()
        ? new BytesColumn(layout)
        : new FixedColumn(layout, Layout.unwrap(type));
  }

  /** A capacity of at least {@code needed} that leaves room to grow. */
  static int roomFor(long needed) {
    if (needed > LARGEST_ARRAY) {
      throw new IllegalStateException(
          "a column is too large for an Arrow batch; set spark.weft.exchange=rows");
    }
    return (int) Math.min(LARGEST_ARRAY, Math.max(FIRST_CAPACITY, needed + needed / 2));
  }

  final void add(SpecializedGetters source, int ordinal) {
    if (source.isNullAt(ordinal)) {
      addNull();
    } else {
      addValue(source, ordinal);
      count++;
    }
  }

  final void addNull() {
    markNull(count);
    addPlaceholder();
    count++;
  }

  /**
   * Adds a range of a vector's values, or fewer once they pass {@link #STEP_BYTES}: a dictionary
   * can make a small vector stand for gigabytes.
   */
  void addAll(ColumnVector source, int from, int to) {
    ColumnarArray values = new ColumnarArray(source, 0, to);
    long bytes = 0;
    for (int i = from; i < to && bytes < STEP_BYTES; i++) {
      add(values, i);
      bytes += unsafeLength(count - 1, count);
    }
  }

  final void markNull(int index) {
    if (index >= nulls.length) {
      nulls = Arrays.copyOf(nulls, roomFor(index + 1L));
    }
    nulls[index] = true;
    hasNulls = true;
  }

  final boolean isNull(int index) {
    return index < nulls.length && nulls[index];
  }

  /** Puts the value that was at {@code order[i]} at {@code i}. */
  final void reorder(int[] order) {
    if (hasNulls) {
      boolean[] moved = new boolean[count];
      for (int i = 0; i < count; i++) {
        moved[i] = isNull(order[i]);
      }
      nulls = moved;
    }
    reorderValues(order);
  }

  /** The bytes that {@link #write} takes for a range of values. */
  final long length(int from, int to) {
    return (hasNulls ? BatchFormat.bitmapLength(to - from) : 0) + valuesLength(from, to);
  }

  final void write(int from, int to, BatchOutput out) {
    out.beginColumn(hasNulls);
    if (hasNulls) {
      out.putBitmap(from, to, index -> !isNull(index));
    }
    writeValues(from, to, out);
  }

  /** Drops all but the first so many values. */
  void truncate(int kept) {
    if (hasNulls) {
      Arrays.fill(nulls, Math.min(kept, nulls.length), nulls.length, false);
      hasNulls = kept > 0;
    }
    count = kept;
  }

  /** The bytes that its arrays take, used or not. */
  long footprint() {
    return nulls.length;
  }

  /** What a range of values takes in Spark's rows, besides their fixed slots. */
  abstract long unsafeLength(int from, int to);

  /** Stores a value at {@link #count}. */
  abstract void addValue(SpecializedGetters source, int ordinal);

  /** Stores what stands for a null at {@link #count}. */
  abstract void addPlaceholder();

  abstract void reorderValues(int[] order);

  abstract long valuesLength(int from, int to);

  abstract void writeValues(int from, int to, BatchOutput out);
}

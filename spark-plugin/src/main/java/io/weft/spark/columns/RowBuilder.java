package io.weft.spark.columns;

import java.util.Arrays;
import java.util.function.IntFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.Platform;

/**
 * Turns a few rows of a batch at a time into {@link UnsafeRow}s, column by column. It writes the
 * very bytes that Spark's projection would, but needs no generated code and no object per value.
 */
public final class RowBuilder {
  /** What the rows' fixed parts take together, so that they stay in the processor's cache. */
  private static final int TARGET_BYTES = 16 << 10;

  private final int columns;
  private final int nullBytes;
  private final int fixedBytes;
  private final UnsafeRow row;

  /** Where each row starts, and where the last one ends. */
  private final int[] starts;

  /** Where each row's next string goes. */
  private final int[] cursors;

  private long[] words = new long[0];

  public RowBuilder(int columns) {
    this.columns = columns;
    this.nullBytes = UnsafeRow.calculateBitSetWidthInBytes(columns);
    this.fixedBytes = nullBytes + columns * Long.BYTES;
    this.row = new UnsafeRow(columns);
    this.cursors = new int[Math.max(1, TARGET_BYTES / Math.max(Long.BYTES, fixedBytes))];
    this.starts = new int[cursors.length + 1];
  }

  /** Whether its columns are those of a {@link BatchView}. */
  public static boolean suits(ColumnarBatch batch) {
    return batch.numCols() == 0 || batch.column(0) instanceof BufferVector;
  }

  /** The batch's rows, which must be asked for in order. */
  public IntFunction<InternalRow> rowsOf(ColumnarBatch batch) {
    return new IntFunction<>() {
      private int first;
      private int end;

      @Override
      public InternalRow apply(int index) {
        if (index == end) {
          first = end;
          end += build(batch, first);
        }
        return row(index - first);
      }
    };
  }

  /** Builds some of the rows from {@code first} on, in place of the last ones; returns how many. */
  int build(ColumnarBatch batch, int first) {
    int rows = Math.min(cursors.length, batch.numRows() - first);
    layOut(batch, first, rows);
    for (int column = 0; column < columns; column++) {
      BufferVector vector = (BufferVector) batch.column(column);
      int slot = nullBytes / Long.BYTES + column;
      if (vector.layout.isBytes()) {
        putBytes(vector, first, rows, slot);
      } else {
        putWords(vector, first, rows, slot);
      }
      for (int i = 0; i < rows && vector.hasValidity(); i++) {
        if (vector.isNullAt(first + i)) {
          words[(starts[i] >> 3) + column / Long.SIZE] |= 1L << (column % Long.SIZE);
          words[(starts[i] >> 3) + slot] = 0;
        }
      }
    }
    return rows;
  }

  /** One of the rows last built, always as the same object. */
  UnsafeRow row(int index) {
    row.pointTo(
        words,
        (long) Platform.LONG_ARRAY_OFFSET + starts[index],
        starts[index + 1] - starts[index]);
    return row;
  }

  private void layOut(ColumnarBatch batch, int first, int rows) {
    Arrays.fill(cursors, 0, rows, fixedBytes);
    for (int column = 0; column < columns; column++) {
      BufferVector vector = (BufferVector) batch.column(column);
      for (int i = 0; i < rows && vector.layout.isBytes(); i++) {
        int length = vector.length(first + i, vector.start(first + i));
        cursors[i] = Math.toIntExact(cursors[i] + BatchFormat.padded(length));
      }
    }
    for (int i = 0; i < rows; i++) {
      starts[i + 1] = Math.addExact(starts[i], cursors[i]);
      cursors[i] = starts[i] + fixedBytes;
    }
    if (words.length < starts[rows] >> 3) {
      words = new long[Column.roomFor(starts[rows] >> 3)];
    }
    for (int word = 0; word < nullBytes >> 3; word++) {
      for (int i = 0; i < rows; i++) {
        words[(starts[i] >> 3) + word] = 0;
      }
    }
  }

  private void putWords(BufferVector vector, int first, int rows, int slot) {
    long[] target = words;
    int[] at = starts;
    Object base = vector.base;
    long values = vector.values;
    switch (vector.layout) {
      case LONG, DOUBLE, DECIMAL64 -> {
        for (int i = 0; i < rows; i++) {
          target[(at[i] >> 3) + slot] =
              Platform.getLong(base, values + (long) (first + i) * Long.BYTES);
        }
      }
      case INT, FLOAT -> {
        for (int i = 0; i < rows; i++) {
          target[(at[i] >> 3) + slot] =
              Integer.toUnsignedLong(
                  Platform.getInt(base, values + (long) (first + i) * Integer.BYTES));
        }
      }
      default -> {
        for (int i = 0; i < rows; i++) {
          target[(at[i] >> 3) + slot] = narrowWord(vector, first + i);
        }
      }
    }
  }

  private static long narrowWord(BufferVector vector, int index) {
    return switch (vector.layout) {
      case SHORT -> Short.toUnsignedLong(vector.getShort(index));
      case BYTE -> Byte.toUnsignedLong(vector.getByte(index));
      default -> vector.getBoolean(index) ? 1 : 0;
    };
  }

  private void putBytes(BufferVector vector, int first, int rows, int slot) {
    long[] target = words;
    Object base = vector.base;
    for (int i = 0; i < rows; i++) {
      int start = vector.start(first + i);
      int length = vector.length(first + i, start);
      int cursor = cursors[i];
      target[(starts[i] >> 3) + slot] = (long) (cursor - starts[i]) << Integer.SIZE | length;
      int word = cursor >> 3;
      long from = vector.values + start;
      long end = from + length;
      for (; from + Long.BYTES < end; from += Long.BYTES) {
        target[word++] = Platform.getLong(base, from);
      }
      if (from < end) {
        // Read from before the value, where the batch has its offsets at least, and never after.
        target[word++] =
            Platform.getLong(base, end - Long.BYTES) >>> (Byte.SIZE * (from + Long.BYTES - end));
      }
      cursors[i] = word << 3;
    }
  }
}

package io.weft.spark.columns;

import static io.weft.spark.columns.BatchFormat.bitmapLength;
import static io.weft.spark.columns.BatchFormat.padded;
import static org.apache.spark.unsafe.Platform.BYTE_ARRAY_OFFSET;

import java.util.Arrays;
import org.apache.spark.sql.types.StructType;

/** A frame of whole batches, in the layout of {@link BatchFormat}. */
public final class BatchShape implements Narrowing.Shape {
  private final Layout[] layouts;
  private final boolean byRow;

  /** Where each column's values, or offsets, start in the batch at hand; and its strings. */
  private final int[] values;

  private final int[] strings;

  /** {@code byRow} keeps a row's values together, so that a codec finds rows that repeat. */
  public BatchShape(StructType schema, boolean byRow) {
    this.layouts =
        Arrays.stream(schema.fields())
            .map(each -> Layout.of(each.dataType()))
            .toArray(Layout[]::new);
    this.byRow = byRow;
    this.values = new int[layouts.length];
    this.strings = new int[layouts.length];
  }

  @Override
  public void walk(Narrowing frame) {
    for (int at = 0; at < frame.length(); ) {
      at = walkBatch(frame, at);
    }
  }

  private int walkBatch(Narrowing frame, int start) {
    int at = frame.bytes(start, BatchFormat.HEADER + bitmapLength(layouts.length));
    int rows = frame.intAt(start + Integer.BYTES);
    Narrowing.require(rows > 0 && rows <= Scatter.MOST_ROWS);
    long flags = (long) BYTE_ARRAY_OFFSET + start + BatchFormat.HEADER;
    for (int column = 0; column < layouts.length; column++) {
      if (BufferVector.bit(frame.plain(), flags, column)) {
        at = frame.bytes(at, bitmapLength(rows));
      }
      values[column] = at;
      at =
          layouts[column].isBytes()
              ? walkStrings(frame, column, rows)
              : walkFixed(frame, column, rows);
    }
    for (int row = 0; byRow && row < rows; row++) {
      walkRow(frame, row);
    }
    return at;
  }

  private int walkFixed(Narrowing frame, int column, int rows) {
    int at = values[column];
    int width = (int) layouts[column].lengthOf(1);
    long length = layouts[column].lengthOf(rows);
    if (layouts[column] == Layout.BOOLEAN || (!byRow && width < Integer.BYTES)) {
      return frame.bytes(at, padded(length));
    }
    for (int half = 0; !byRow && half < width; half += Integer.BYTES) {
      frame.ints(at + half, width, rows);
    }
    return pad(frame, at, length);
  }

  private int walkStrings(Narrowing frame, int column, int rows) {
    int at = values[column];
    int last = at + rows * Integer.BYTES;
    frame.bytes(at, Integer.BYTES);
    Narrowing.require(frame.intAt(at) == 0);
    if (byRow) {
      frame.bytes(last, Integer.BYTES);
    } else {
      frame.offsets(at, rows);
    }
    int extent = frame.intAt(last);
    strings[column] = pad(frame, at, (rows + 1L) * Integer.BYTES);
    if (!byRow) {
      frame.bytes(strings[column], extent);
    }
    return pad(frame, strings[column], extent);
  }

  private void walkRow(Narrowing frame, int row) {
    for (int column = 0; column < layouts.length; column++) {
      if (layouts[column].isBytes()) {
        int offset = values[column] + row * Integer.BYTES;
        frame.offsets(offset, 1);
        int start = frame.intAt(offset);
        frame.bytes(strings[column] + start, (long) frame.intAt(offset + Integer.BYTES) - start);
      } else if (layouts[column] != Layout.BOOLEAN) {
        int width = (int) layouts[column].lengthOf(1);
        frame.bytes(values[column] + row * width, width);
      }
    }
  }

  private static int pad(Narrowing frame, int at, long length) {
    Narrowing.require(length >= 0 && length <= frame.length());
    return frame.bytes(at + (int) length, padded(length) - length);
  }
}

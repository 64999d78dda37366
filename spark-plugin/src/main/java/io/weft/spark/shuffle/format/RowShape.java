package io.weft.spark.shuffle.format;

import io.weft.spark.columns.Narrowing;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/**
 * A frame of whole rows. Each half of a row's fixed slots is a column of integers, whatever its
 * type, and what follows the slots stays as it is.
 */
final class RowShape implements Narrowing.Shape {
  /** Stands for the count of rows that have nothing beyond their slots. */
  private static final int EVEN = -1;

  private final int fixed;
  private final int[] count = new int[1];
  private int[] sizes = new int[0];
  private int[] starts = new int[0];

  RowShape(int fields) {
    this.fixed = UnsafeRow.calculateBitSetWidthInBytes(fields) + fields * Long.BYTES;
  }

  @Override
  public void walk(Narrowing frame) {
    int stride = RowFormat.HEADER + fixed;
    if (!frame.widens()) {
      boolean seemsEven =
          frame.length() % stride == 0 && RowFormat.getLength(frame.plain(), 0) == fixed;
      count[0] = seemsEven ? EVEN : measure(frame);
    }
    frame.values(count, 1);
    if (count[0] != EVEN) {
      walkUneven(frame, count[0]);
      return;
    }
    // The lengths are a column too, so a wrong guess costs only room.
    Narrowing.require(frame.length() % stride == 0);
    for (int offset = 0; offset < stride; offset += Integer.BYTES) {
      frame.ints(offset, stride, frame.length() / stride);
    }
  }

  private void walkUneven(Narrowing frame, int rows) {
    Narrowing.require(rows > 0 && rows <= frame.length() / RowFormat.HEADER);
    makeRoom(rows);
    frame.values(sizes, rows);
    place(frame, rows);
    for (int offset = 0; offset < fixed; offset += Integer.BYTES) {
      frame.ints(starts, offset, rows);
    }
    for (int row = 0; row < rows; row++) {
      frame.bytes(starts[row] + fixed, sizes[row] - fixed);
    }
  }

  private int measure(Narrowing frame) {
    makeRoom(frame.length() / (RowFormat.HEADER + fixed) + 1);
    byte[] bytes = frame.plain();
    int rows = 0;
    for (int at = 0, end = frame.length(); at <= end - RowFormat.HEADER; rows++) {
      int size = RowFormat.getLength(bytes, at);
      Narrowing.require(size >= fixed && size <= end);
      sizes[rows] = size;
      at += RowFormat.HEADER + size;
    }
    return rows;
  }

  private void place(Narrowing frame, int rows) {
    int at = 0;
    for (int row = 0; row < rows; row++) {
      int size = sizes[row];
      Narrowing.require(size >= fixed && size <= frame.length() - at - RowFormat.HEADER);
      if (frame.widens()) {
        RowFormat.putLength(frame.plain(), at, size);
      }
      starts[row] = at + RowFormat.HEADER;
      at += RowFormat.HEADER + size;
    }
    Narrowing.require(at == frame.length());
  }

  private void makeRoom(int rows) {
    if (sizes.length < rows) {
      sizes = Arrays.copyOf(sizes, rows);
      starts = new int[rows];
    }
  }
}

package io.weft.spark.columns;

import java.util.Arrays;
import java.util.Objects;
import java.util.function.IntPredicate;
import org.apache.spark.unsafe.Platform;

/** A reusable buffer in which one batch is laid out. */
final class BatchOutput {
  private final int flagsLength;
  private final int mostBytes;
  private byte[] bytes = new byte[0];
  private int position;
  private int column;

  BatchOutput(int columns, int mostBytes) {
    this.mostBytes = mostBytes;
    this.flagsLength = (int) BatchFormat.bitmapLength(columns);
  }

  int overhead() {
    return BatchFormat.HEADER + flagsLength;
  }

  void begin(int length, int rows) {
    if (bytes.length < length) {
      bytes = new byte[Math.max(length, Math.min(2 * bytes.length, mostBytes))];
    }
    Platform.putInt(bytes, Platform.BYTE_ARRAY_OFFSET, length);
    Platform.putInt(bytes, (long) Platform.BYTE_ARRAY_OFFSET + Integer.BYTES, rows);
    position = overhead();
    Arrays.fill(bytes, BatchFormat.HEADER, position, (byte) 0);
    column = 0;
  }

  void beginColumn(boolean hasValidity) {
    if (hasValidity) {
      bytes[BatchFormat.HEADER + column / Byte.SIZE] |= (byte) (1 << (column % Byte.SIZE));
    }
    column++;
  }

  /** Returns where to write the next buffer, as {@link Platform} addresses {@link #bytes}. */
  long reserve(long length) {
    int start = position;
    position = (int) Objects.checkIndex(start + BatchFormat.padded(length), bytes.length + 1L);
    if (length > 0) {
      Platform.putLong(bytes, (long) Platform.BYTE_ARRAY_OFFSET + position - Long.BYTES, 0);
    }
    return (long) Platform.BYTE_ARRAY_OFFSET + start;
  }

  /** Writes a bit for each index in the range. */
  void putBitmap(int from, int to, IntPredicate isSet) {
    long at = reserve(BatchFormat.bitmapLength(to - from));
    for (int first = from; first < to; first += Long.SIZE, at += Long.BYTES) {
      long word = 0;
      for (int bit = Math.min(Long.SIZE, to - first) - 1; bit >= 0; bit--) {
        word = word << 1 | (isSet.test(first + bit) ? 1 : 0);
      }
      Platform.putLong(bytes, at, word);
    }
  }

  /** Writes the offsets of a range of values, counted from its first. */
  void putOffsets(int[] offsets, int from, int to) {
    long at = reserve((to - from + 1L) * Integer.BYTES);
    byte[] target = bytes;
    int first = offsets[from];
    for (int i = from; i <= to; i++, at += Integer.BYTES) {
      Platform.putInt(target, at, offsets[i] - first);
    }
  }

  byte[] bytes() {
    return bytes;
  }
}

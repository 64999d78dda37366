package io.weft.spark.shuffle.columns;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/** Strings and binary values: offsets, and the bytes end to end. */
final class BytesColumn extends Column {
  /** Up to here, copying whole words is quicker than the call of a bulk copy. */
  private static final int SHORT_VALUE = 64;

  private final Layout layout;
  private int[] offsets = new int[1];
  private int[] spareOffsets = new int[1];

  /** Both have a word to spare after the last value, so that a copy may overrun it. */
  private byte[] data = new byte[Long.BYTES];

  private byte[] spareData = new byte[Long.BYTES];

  BytesColumn(Layout layout) {
    this.layout = layout;
  }

  @Override
  void addValue(SpecializedGetters source, int ordinal) {
    if (layout == Layout.STRING) {
      UTF8String text = source.getUTF8String(ordinal);
      put(text.getBaseObject(), text.getBaseOffset(), text.numBytes());
    } else {
      byte[] bytes = source.getBinary(ordinal);
      put(bytes, Platform.BYTE_ARRAY_OFFSET, bytes.length);
    }
  }

  @Override
  void addPlaceholder() {
    put(null, 0, 0);
  }

  @Override
  void addAll(ColumnVector source, int from, int to) {
    if (layout != Layout.STRING) {
      super.addAll(source, from, to);
      return;
    }
    for (int i = from; i < to; i++) {
      UTF8String text = source.getUTF8String(i);
      if (text == null || source.isNullAt(i)) {
        addNull();
      } else {
        put(text.getBaseObject(), text.getBaseOffset(), text.numBytes());
        count++;
      }
    }
  }

  private void put(@Nullable Object base, long address, int length) {
    int start = offsets[count];
    if (count + 1 == offsets.length) {
      offsets = Arrays.copyOf(offsets, roomFor(count + 2L));
    }
    if (length > data.length - Long.BYTES - start) {
      data = Arrays.copyOf(data, roomFor((long) start + length + Long.BYTES));
    }
    if (length == 1) {
      data[start] = Platform.getByte(base, address);
    } else {
      Platform.copyMemory(base, address, data, (long) Platform.BYTE_ARRAY_OFFSET + start, length);
    }
    offsets[count + 1] = start + length;
  }

  @Override
  void reorderValues(int[] order) {
    int[] from = offsets;
    byte[] source = data;
    int[] to = spareOffsets.length < from.length ? new int[from.length] : spareOffsets;
    byte[] target = spareData.length < source.length ? new byte[source.length] : spareData;
    int end = 0;
    for (int i = 0, values = count; i < values; i++) {
      int start = from[order[i]];
      int length = from[order[i] + 1] - start;
      copy(source, start, target, end, length);
      end += length;
      to[i + 1] = end;
    }
    offsets = to;
    data = target;
    spareOffsets = from;
    spareData = source;
  }

  private static void copy(byte[] source, int start, byte[] target, int at, int length) {
    if (length > SHORT_VALUE) {
      System.arraycopy(source, start, target, at, length);
      return;
    }
    for (long done = Platform.BYTE_ARRAY_OFFSET, end = done + length;
        done < end;
        done += Long.BYTES) {
      Platform.putLong(target, at + done, Platform.getLong(source, start + done));
    }
  }

  @Override
  long valuesLength(int from, int to) {
    return BatchFormat.offsetsLength(to - from) + BatchFormat.padded(bytesIn(from, to));
  }

  @Override
  void writeValues(int from, int to, BatchOutput out) {
    out.putOffsets(offsets, from, to);
    int length = bytesIn(from, to);
    Platform.copyMemory(
        data,
        (long) Platform.BYTE_ARRAY_OFFSET + offsets[from],
        out.bytes(),
        out.reserve(length),
        length);
  }

  int bytesIn(int from, int to) {
    return offsets[to] - offsets[from];
  }

  @Override
  long unsafeLength(int from, int to, boolean inArray) {
    long length = 0;
    for (int i = from; i < to; i++) {
      length += BatchFormat.padded(bytesIn(i, i + 1));
    }
    return length;
  }
}

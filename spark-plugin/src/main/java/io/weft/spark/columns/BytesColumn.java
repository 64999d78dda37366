package io.weft.spark.columns;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.execution.vectorized.WritableColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/** Strings and binary values: offsets, and the bytes end to end. */
final class BytesColumn extends Column {
  /** Up to here, copying whole words is quicker than the call of a bulk copy. */
  private static final int SHORT_VALUE = 64;

  private static final int SEEN = 64;

  private final Layout layout;

  /** Dictionary ids of the vector being added, and the value that each became. */
  private final int[] seenIds = new int[SEEN];

  private final int[] seenAt = new int[SEEN];

  private int[] offsets = new int[1];
  private int[] spareOffsets = new int[1];

  /**
   * Both have {@link #SHORT_VALUE} bytes to spare after the last value, so that a copy may overrun
   * it.
   */
  private byte[] data = new byte[SHORT_VALUE];

  private byte[] spareData = new byte[SHORT_VALUE];

  /** The longest value so far that is short. */
  private int longestShort;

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
    if (!(source instanceof WritableColumnVector vector)) {
      super.addAll(source, from, to);
    } else if (vector.hasDictionary()) {
      addEncoded(vector, from, to);
    } else if (vector.hasNull() || !addAdjacent(vector, from, to)) {
      super.addAll(source, from, to);
    }
  }

  /** Decoding allocates, so a value that came before is copied from where it went. */
  private void addEncoded(WritableColumnVector source, int from, int to) {
    WritableColumnVector ids = source.getDictionaryIds();
    Arrays.fill(seenIds, -1);
    int first = count;
    for (int i = from; i < to && bytesIn(first, count) < STEP_BYTES; i++) {
      if (source.isNullAt(i)) {
        addNull();
        continue;
      }
      int id = ids.getDictId(i);
      int entry = id & (SEEN - 1);
      if (seenIds[entry] == id) {
        int start = offsets[seenAt[entry]];
        int length = offsets[seenAt[entry] + 1] - start;
        int at = reserve(length);
        copy(data, start, data, at, length);
      } else {
        seenIds[entry] = id;
        seenAt[entry] = count;
        byte[] bytes = source.getBinary(i);
        put(bytes, Platform.BYTE_ARRAY_OFFSET, bytes.length);
      }
      count++;
    }
  }

  /** Takes the values in one copy, if they lie end to end. */
  private boolean addAdjacent(WritableColumnVector source, int from, int to) {
    int first = source.getArrayOffset(from);
    int end = first;
    int stop = from;
    for (; stop < to && end - first < STEP_BYTES; stop++) {
      if (source.getArrayOffset(stop) != end) {
        return false;
      }
      end += source.getArrayLength(stop);
    }
    int at = offsets[count];
    for (int i = from; i < stop; i++, count++) {
      reserve(source.getArrayLength(i));
    }
    System.arraycopy(source.arrayData().getBytes(first, end - first), 0, data, at, end - first);
    return true;
  }

  private void put(@Nullable Object base, long address, int length) {
    int at = reserve(length);
    Platform.copyMemory(base, address, data, (long) Platform.BYTE_ARRAY_OFFSET + at, length);
  }

  /** Makes room for the value at {@link #count}, and returns where it starts. */
  private int reserve(int length) {
    int start = offsets[count];
    if (count + 1 == offsets.length) {
      offsets = Arrays.copyOf(offsets, roomFor(count + 2L));
    }
    if (length > data.length - SHORT_VALUE - start) {
      data = Arrays.copyOf(data, roomFor((long) start + length + SHORT_VALUE));
    }
    longestShort = Math.max(longestShort, length <= SHORT_VALUE ? length : 0);
    offsets[count + 1] = start + length;
    return start;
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

  /** Copies as many words for every short value, so that the processor can predict the loop. */
  private void copy(byte[] source, int start, byte[] target, int at, int length) {
    if (length > SHORT_VALUE) {
      System.arraycopy(source, start, target, at, length);
      return;
    }
    for (long done = Platform.BYTE_ARRAY_OFFSET, end = done + longestShort;
        done < end;
        done += Long.BYTES) {
      Platform.putLong(target, at + done, Platform.getLong(source, start + done));
    }
  }

  @Override
  long footprint() {
    return super.footprint()
        + ((long) offsets.length + spareOffsets.length) * Integer.BYTES
        + data.length
        + spareData.length;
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
  long unsafeLength(int from, int to) {
    long length = 0;
    for (int i = from; i < to; i++) {
      length += BatchFormat.padded(bytesIn(i, i + 1));
    }
    return length;
  }
}

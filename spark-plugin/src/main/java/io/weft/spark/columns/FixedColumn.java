package io.weft.spark.columns;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.vectorized.WritableColumnVector;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.unsafe.Platform;

/** Values of up to 64 bits. Each is gathered as a long, and narrowed when it is written. */
final class FixedColumn extends Column {
  private final Layout layout;
  private final int precision;
  private final int scale;
  private long[] values = new long[0];
  private long[] spare = new long[0];

  FixedColumn(Layout layout, DataType type) {
    this.layout = layout;
    this.precision = type instanceof DecimalType decimal ? decimal.precision() : 0;
    this.scale = type instanceof DecimalType decimal ? decimal.scale() : 0;
  }

  @Override
  void addValue(SpecializedGetters source, int ordinal) {
    put(
        switch (layout) {
          case BOOLEAN -> source.getBoolean(ordinal) ? 1 : 0;
          case BYTE -> source.getByte(ordinal);
          case SHORT -> source.getShort(ordinal);
          case INT -> source.getInt(ordinal);
          case FLOAT -> Float.floatToRawIntBits(source.getFloat(ordinal));
          case DOUBLE -> Double.doubleToRawLongBits(source.getDouble(ordinal));
          case DECIMAL64 ->
              source instanceof UnsafeRow
                  ? source.getLong(ordinal)
                  : unscaled(source.getDecimal(ordinal, precision, scale));
          default -> source.getLong(ordinal);
        });
  }

  /** As Spark's row writer does, it rescales the value and makes one that does not fit null. */
  private long unscaled(Decimal value) {
    if (value.changePrecision(precision, scale)) {
      return value.toUnscaledLong();
    }
    markNull(count);
    return 0;
  }

  @Override
  long footprint() {
    return super.footprint() + ((long) values.length + spare.length) * Long.BYTES;
  }

  @Override
  void addPlaceholder() {
    put(0);
  }

  private void put(long value) {
    if (count == values.length) {
      values = Arrays.copyOf(values, roomFor(count + 1L));
    }
    values[count] = value;
  }

  /** Spark's own vectors can be read whether or not a value is null, and hold decimals unscaled. */
  @Override
  void addAll(ColumnVector source, int from, int to) {
    Layout stored =
        layout != Layout.DECIMAL64
            ? layout
            : precision <= Decimal.MAX_INT_DIGITS() ? Layout.INT : Layout.LONG;
    boolean common = stored == Layout.INT || stored == Layout.LONG || stored == Layout.DOUBLE;
    if (!common
        || !(source instanceof WritableColumnVector vector)
        || (vector.hasNull() && vector.hasDictionary())) {
      super.addAll(source, from, to);
      return;
    }
    if (to - from > values.length - count) {
      values = Arrays.copyOf(values, roomFor((long) count + to - from));
    }
    int shift = count - from;
    switch (stored) {
      case INT -> copyInts(vector, from, to, values, shift);
      case LONG -> copyLongs(vector, from, to, values, shift);
      default -> copyDoubles(vector, from, to, values, shift);
    }
    for (int i = from; i < to && vector.hasNull(); i++) {
      if (vector.isNullAt(i)) {
        markNull(i + shift);
        values[i + shift] = 0;
      }
    }
    count += to - from;
  }

  private static void copyInts(ColumnVector source, int from, int to, long[] target, int shift) {
    for (int i = from; i < to; i++) {
      target[i + shift] = source.getInt(i);
    }
  }

  private static void copyLongs(ColumnVector source, int from, int to, long[] target, int shift) {
    for (int i = from; i < to; i++) {
      target[i + shift] = source.getLong(i);
    }
  }

  private static void copyDoubles(ColumnVector source, int from, int to, long[] target, int shift) {
    for (int i = from; i < to; i++) {
      target[i + shift] = Double.doubleToRawLongBits(source.getDouble(i));
    }
  }

  @Override
  void reorderValues(int[] order) {
    long[] source = values;
    long[] target = spare.length < source.length ? new long[source.length] : spare;
    for (int i = 0, end = count; i < end; i++) {
      target[i] = source[order[i]];
    }
    values = target;
    spare = source;
  }

  @Override
  long valuesLength(int from, int to) {
    return BatchFormat.padded(layout.lengthOf(to - from));
  }

  @Override
  void writeValues(int from, int to, BatchOutput out) {
    long[] source = values;
    if (layout == Layout.BOOLEAN) {
      out.putBitmap(from, to, index -> source[index] != 0);
      return;
    }
    long length = layout.lengthOf(to - from);
    long at = out.reserve(length);
    byte[] target = out.bytes();
    switch ((int) layout.lengthOf(1)) {
      case Byte.BYTES -> {
        for (int i = from; i < to; i++, at++) {
          Platform.putByte(target, at, (byte) source[i]);
        }
      }
      case Short.BYTES -> {
        for (int i = from; i < to; i++, at += Short.BYTES) {
          Platform.putShort(target, at, (short) source[i]);
        }
      }
      case Integer.BYTES -> {
        for (int i = from; i < to; i++, at += Integer.BYTES) {
          Platform.putInt(target, at, (int) source[i]);
        }
      }
      default ->
          Platform.copyMemory(
              source, Platform.LONG_ARRAY_OFFSET + (long) from * Long.BYTES, target, at, length);
    }
  }

  @Override
  long unsafeLength(int from, int to) {
    return 0;
  }
}

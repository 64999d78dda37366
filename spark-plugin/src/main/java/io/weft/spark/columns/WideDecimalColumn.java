package io.weft.spark.columns;

import java.math.BigInteger;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.unsafe.Platform;

/** Decimals of more than 18 digits, as Arrow's 128-bit integers. */
final class WideDecimalColumn extends Column {
  private final DecimalType type;

  /** The low and the high word of each. */
  private long[] words = new long[0];

  WideDecimalColumn(DecimalType type) {
    this.type = type;
  }

  @Override
  void addValue(SpecializedGetters source, int ordinal) {
    Decimal value = source.getDecimal(ordinal, type.precision(), type.scale());
    // As in Spark's row writer.
    if (!value.changePrecision(type.precision(), type.scale())) {
      markNull(count);
      addPlaceholder();
      return;
    }
    BigInteger unscaled = value.toJavaBigDecimal().unscaledValue();
    put(unscaled.longValue(), unscaled.shiftRight(Long.SIZE).longValue());
  }

  @Override
  long footprint() {
    return super.footprint() + (long) words.length * Long.BYTES;
  }

  @Override
  void addPlaceholder() {
    put(0, 0);
  }

  private void put(long low, long high) {
    if (2L * count + 2 > words.length) {
      words = Arrays.copyOf(words, roomFor(2L * count + 2));
    }
    words[2 * count] = low;
    words[2 * count + 1] = high;
  }

  @Override
  void reorderValues(int[] order) {
    long[] moved = new long[words.length];
    for (int i = 0; i < count; i++) {
      moved[2 * i] = words[2 * order[i]];
      moved[2 * i + 1] = words[2 * order[i] + 1];
    }
    words = moved;
  }

  @Override
  long valuesLength(int from, int to) {
    return Layout.DECIMAL128.lengthOf(to - from);
  }

  @Override
  void writeValues(int from, int to, BatchOutput out) {
    long length = valuesLength(from, to);
    Platform.copyMemory(
        words,
        Platform.LONG_ARRAY_OFFSET + valuesLength(0, from),
        out.bytes(),
        out.reserve(length),
        length);
  }

  /** A row always reserves two words; an array only those that the value needs. */
  @Override
  long unsafeLength(int from, int to, boolean inArray) {
    if (!inArray) {
      return valuesLength(from, to);
    }
    long length = 0;
    for (int i = from; i < to; i++) {
      boolean fitsOneWord = words[2 * i + 1] == words[2 * i] >> (Long.SIZE - 1);
      length += isNull(i) ? 0 : fitsOneWord ? Long.BYTES : 2 * Long.BYTES;
    }
    return length;
  }
}

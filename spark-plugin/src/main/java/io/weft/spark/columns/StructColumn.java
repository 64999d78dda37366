package io.weft.spark.columns;

import io.weft.spark.shim.SparkShim;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.types.CalendarInterval;

/** Structs, whole rows, and the types that are stored as structs. */
final class StructColumn extends Column {
  private static final int UNSAFE_INTERVAL = 2 * Long.BYTES;

  private final Layout layout;
  private final Column[] fields;

  StructColumn(Layout layout, Column[] fields) {
    this.layout = layout;
    this.fields = fields;
  }

  @Override
  void addValue(SpecializedGetters source, int ordinal) {
    InternalRow struct =
        switch (layout) {
          case INTERVAL -> parts(source.getInterval(ordinal));
          case VARIANT -> new GenericInternalRow(SparkShim.variantParts(source, ordinal));
          default -> source.getStruct(ordinal, fields.length);
        };
    for (int i = 0; i < fields.length; i++) {
      fields[i].add(struct, i);
    }
  }

  private static InternalRow parts(CalendarInterval interval) {
    return new GenericInternalRow(
        new Object[] {interval.months, interval.days, interval.microseconds});
  }

  @Override
  void addPlaceholder() {
    for (Column field : fields) {
      field.addNull();
    }
  }

  @Override
  void reorderValues(int[] order) {
    for (Column field : fields) {
      field.reorder(order);
    }
  }

  @Override
  long valuesLength(int from, int to) {
    long length = 0;
    for (Column field : fields) {
      length += field.length(from, to);
    }
    return length;
  }

  @Override
  void writeValues(int from, int to, BatchOutput out) {
    for (Column field : fields) {
      field.write(from, to, out);
    }
  }

  @Override
  void truncate(int kept) {
    super.truncate(kept);
    for (Column field : fields) {
      field.truncate(kept);
    }
  }

  @Override
  long footprint() {
    return super.footprint() + Arrays.stream(fields).mapToLong(Column::footprint).sum();
  }

  @Override
  long unsafeLength(int from, int to, boolean inArray) {
    long length = 0;
    for (int i = from; i < to; i++) {
      if (layout == Layout.INTERVAL) {
        // A row reserves the space for a null too.
        length += inArray && isNull(i) ? 0 : UNSAFE_INTERVAL;
      } else if (!isNull(i)) {
        length += layout == Layout.VARIANT ? unsafeVariant(i) : unsafeRows(i, i + 1);
      }
    }
    return length;
  }

  /** What a range of structs, none of them null, takes as {@link UnsafeRow}s. */
  long unsafeRows(int from, int to) {
    long fixed =
        UnsafeRow.calculateBitSetWidthInBytes(fields.length) + (long) fields.length * Long.BYTES;
    long length = fixed * (to - from);
    for (Column field : fields) {
      length += field.unsafeLength(from, to, /* inArray= */ false);
    }
    return length;
  }

  private long unsafeVariant(int index) {
    long length = Integer.BYTES;
    for (Column part : fields) {
      length += ((BytesColumn) part).bytesIn(index, index + 1);
    }
    return BatchFormat.padded(length);
  }
}

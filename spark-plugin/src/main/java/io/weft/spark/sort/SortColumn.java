package io.weft.spark.sort;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.NullsFirst$;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.collection.unsafe.sort.PrefixComparators.DoublePrefixComparator;

/**
 * A column to sort by. Text and bytes take a word for each seven bytes, which ends in how many were
 * left, up to eight.
 */
record SortColumn(int ordinal, Kind kind, boolean descending, boolean nullsFirst)
    implements SortKey {
  private static final int BYTES_PER_WORD = 7;

  enum Kind {
    BYTE,
    SHORT,
    INT,
    LONG,
    FLOAT,
    DOUBLE,
    BYTES
  }

  private static final Map<DataType, Kind> KINDS =
      Map.ofEntries(
          Map.entry(DataTypes.BooleanType, Kind.BYTE),
          Map.entry(DataTypes.ByteType, Kind.BYTE),
          Map.entry(DataTypes.ShortType, Kind.SHORT),
          Map.entry(DataTypes.IntegerType, Kind.INT),
          Map.entry(DataTypes.DateType, Kind.INT),
          Map.entry(DataTypes.LongType, Kind.LONG),
          Map.entry(DataTypes.TimestampType, Kind.LONG),
          Map.entry(DataTypes.TimestampNTZType, Kind.LONG),
          Map.entry(DataTypes.FloatType, Kind.FLOAT),
          Map.entry(DataTypes.DoubleType, Kind.DOUBLE),
          Map.entry(DataTypes.StringType, Kind.BYTES),
          Map.entry(DataTypes.BinaryType, Kind.BYTES));

  /** As many of the first keys as are such columns. */
  static List<SortKey> leading(List<SortOrder> keys, List<Attribute> columns) {
    List<SortKey> leading = new ArrayList<>();
    for (SortOrder key : keys) {
      int ordinal =
          key.child() instanceof Attribute column
              ? columns.stream().map(Attribute::exprId).toList().indexOf(column.exprId())
              : -1;
      Kind kind =
          key.dataType() instanceof DecimalType decimal
                  && decimal.precision() <= Decimal.MAX_LONG_DIGITS()
              ? Kind.LONG
              : KINDS.get(key.dataType());
      if (ordinal < 0 || kind == null) {
        break;
      }
      leading.add(
          new SortColumn(
              ordinal, kind, !key.isAscending(), key.nullOrdering().equals(NullsFirst$.MODULE$)));
    }
    return leading;
  }

  @Override
  public boolean isNull(UnsafeRow row) {
    return row.isNullAt(ordinal);
  }

  @Override
  public long word(UnsafeRow row, int number) {
    long word =
        switch (kind) {
          case BYTE -> row.getByte(ordinal) ^ Long.MIN_VALUE;
          case SHORT -> row.getShort(ordinal) ^ Long.MIN_VALUE;
          case INT -> row.getInt(ordinal) ^ Long.MIN_VALUE;
          case LONG -> row.getLong(ordinal) ^ Long.MIN_VALUE;
          case FLOAT -> DoublePrefixComparator.computePrefix(row.getFloat(ordinal));
          case DOUBLE -> DoublePrefixComparator.computePrefix(row.getDouble(ordinal));
          case BYTES -> wordOfBytes(row, number);
        };
    return descending ? ~word : word;
  }

  @Override
  public boolean goesOnAfter(long word) {
    return kind == Kind.BYTES && ((descending ? ~word : word) & 0xff) > BYTES_PER_WORD;
  }

  private long wordOfBytes(UnsafeRow row, int number) {
    long offsetAndSize = row.getLong(ordinal);
    int skipped = number * BYTES_PER_WORD;
    int left = (int) offsetAndSize - skipped;
    long start = row.getBaseOffset() + (offsetAndSize >> Integer.SIZE) + skipped;
    long word = Math.min(left, BYTES_PER_WORD + 1);
    for (int i = 0; i < Math.min(left, BYTES_PER_WORD); i++) {
      word |=
          (Platform.getByte(row.getBaseObject(), start + i) & 0xffL)
              << (Byte.SIZE * (BYTES_PER_WORD - i));
    }
    return word;
  }
}

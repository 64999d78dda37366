package io.weft.spark.columns;

import java.util.EnumSet;
import java.util.Set;
import org.apache.arrow.vector.ValueVector;
import org.apache.arrow.vector.types.Types.MinorType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/**
 * A column over Arrow buffers that lie elsewhere. Unlike Arrow's own vectors, it can be pointed at
 * the next batch for nothing, and it reads decimals without a {@code BigDecimal}.
 */
public final class BufferVector extends ColumnVector {
  private static final long NO_VALIDITY = -1;
  private static final Set<MinorType> PLAIN =
      EnumSet.of(
          MinorType.INT, MinorType.BIGINT, MinorType.FLOAT4, MinorType.FLOAT8, MinorType.VARCHAR);

  final Layout layout;

  @Nullable Object base;
  int count;
  private long validity;
  private long offsets;
  long values;

  /** How many bytes the offsets may point into. */
  int extent;

  BufferVector(DataType type) {
    super(type);
    this.layout = Layout.of(type);
  }

  /**
   * The same values without Arrow's checks on each read, if they are flat and are all that {@code
   * declared} says. Otherwise it is {@code column}, which fails as it does for Spark.
   */
  public static ColumnVector inPlaceOf(ArrowColumnVector column, StructField declared, int rows) {
    ValueVector vector = column.getValueVector();
    if (!column.dataType().equals(declared.dataType())
        || !PLAIN.contains(vector.getMinorType())
        || vector.getValueCapacity() < rows
        || (!declared.nullable() && column.hasNull())) {
      return column;
    }
    BufferVector view = new BufferVector(declared.dataType());
    view.count = rows;
    view.validity = vector.getValidityBuffer().memoryAddress();
    view.values = vector.getDataBuffer().memoryAddress();
    if (view.layout.isBytes()) {
      view.offsets = vector.getOffsetBuffer().memoryAddress();
      view.extent = (int) Math.min(Integer.MAX_VALUE, vector.getDataBuffer().capacity());
    }
    return view;
  }

  static boolean bit(@Nullable Object base, long bitmap, int index) {
    return (Platform.getByte(base, bitmap + (index >> 3)) >> (index & 7) & 1) != 0;
  }

  void load(BatchView batch, int rows) {
    base = batch.base();
    count = rows;
    validity =
        batch.nextColumnHasValidity() ? batch.take(BatchFormat.bitmapLength(rows)) : NO_VALIDITY;
    if (layout.isBytes()) {
      loadOffsets(batch);
    }
    values = batch.take(layout.isBytes() ? extent : layout.lengthOf(rows));
  }

  private void loadOffsets(BatchView batch) {
    offsets = batch.take(BatchFormat.offsetsLength(count));
    extent = Platform.getInt(base, offsets + (long) count * Integer.BYTES);
    if (extent < 0) {
      throw BatchView.damaged();
    }
  }

  boolean hasValidity() {
    return validity != NO_VALIDITY;
  }

  @Override
  public boolean hasNull() {
    return numNulls() > 0;
  }

  @Override
  public int numNulls() {
    int nulls = 0;
    for (int row = 0; row < count && hasValidity(); row++) {
      nulls += isNullAt(row) ? 1 : 0;
    }
    return nulls;
  }

  @Override
  public boolean isNullAt(int row) {
    return validity != NO_VALIDITY && !bit(base, validity, row);
  }

  @Override
  public boolean getBoolean(int row) {
    return bit(base, values, row);
  }

  @Override
  public byte getByte(int row) {
    return Platform.getByte(base, values + row);
  }

  @Override
  public short getShort(int row) {
    return Platform.getShort(base, values + (long) row * Short.BYTES);
  }

  @Override
  public int getInt(int row) {
    return Platform.getInt(base, values + (long) row * Integer.BYTES);
  }

  @Override
  public long getLong(int row) {
    return Platform.getLong(base, values + (long) row * Long.BYTES);
  }

  @Override
  public float getFloat(int row) {
    return Float.intBitsToFloat(getInt(row));
  }

  @Override
  public double getDouble(int row) {
    return Double.longBitsToDouble(getLong(row));
  }

  @Override
  public @Nullable Decimal getDecimal(int row, int precision, int scale) {
    return isNullAt(row) ? null : Decimal.createUnsafe(getLong(row), precision, scale);
  }

  @Override
  public @Nullable UTF8String getUTF8String(int row) {
    if (isNullAt(row)) {
      return null;
    }
    int start = start(row);
    return UTF8String.fromAddress(base, values + start, length(row, start));
  }

  @Override
  public byte @Nullable [] getBinary(int row) {
    if (isNullAt(row)) {
      return null;
    }
    int start = start(row);
    byte[] bytes = new byte[length(row, start)];
    Platform.copyMemory(base, values + start, bytes, Platform.BYTE_ARRAY_OFFSET, bytes.length);
    return bytes;
  }

  @Override
  public ColumnarArray getArray(int row) {
    throw notNested();
  }

  @Override
  public ColumnarMap getMap(int row) {
    throw notNested();
  }

  @Override
  public ColumnVector getChild(int ordinal) {
    throw notNested();
  }

  private UnsupportedOperationException notNested() {
    return new UnsupportedOperationException(type + " is not nested");
  }

  /** The buffers are not its own. */
  @Override
  public void close() {}

  int start(int row) {
    return Platform.getInt(base, offsets + (long) row * Integer.BYTES);
  }

  /** Checked on every read, since a thread that outlives its task may see the memory reused. */
  int length(int row, int start) {
    int end = start(row + 1);
    if (start < 0 || end < start || end > extent) {
      throw BatchView.damaged();
    }
    return end - start;
  }
}

package io.weft.spark.batches;

import java.util.BitSet;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BitVectorHelper;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.bitset.BitSetMethods;

/** Writes a column of arrays of plain numbers, such as embeddings, a whole array at a time. */
public final class NumberArrays {
  private static final Set<DataType> NUMBERS =
      Set.of(
          DataTypes.ByteType,
          DataTypes.ShortType,
          DataTypes.IntegerType,
          DataTypes.LongType,
          DataTypes.FloatType,
          DataTypes.DoubleType);

  private final int ordinal;
  private final ListVector lists;
  private final BaseFixedWidthVector values;
  private final BitSet nulls = new BitSet();
  private int count;

  public NumberArrays(int ordinal, ListVector lists) {
    this.ordinal = ordinal;
    this.lists = lists;
    this.values = (BaseFixedWidthVector) lists.getDataVector();
  }

  /** Whether an array's elements lie in a row as they do in Arrow. */
  public static boolean suits(DataType type) {
    return type instanceof ArrayType array && NUMBERS.contains(array.elementType());
  }

  public void reset() {
    lists.reset();
    nulls.clear();
    count = 0;
  }

  /** {@code rowsExpected} only sizes the buffer. */
  public void add(UnsafeRow row, int at, int rowsExpected) {
    if (row.isNullAt(ordinal)) {
      return;
    }
    UnsafeArrayData array = row.getArray(ordinal);
    int length = array.numElements();
    if (count == 0 && values.getValueCapacity() < (long) length * rowsExpected) {
      values.allocateNew(Math.multiplyExact(length, rowsExpected));
    }
    while (values.getValueCapacity() < Math.addExact(count, length)) {
      values.reAlloc();
    }
    long width = values.getTypeWidth();
    int header = UnsafeArrayData.calculateHeaderPortionInBytes(length);
    Platform.copyMemory(
        array.getBaseObject(),
        array.getBaseOffset() + header,
        null,
        values.getDataBuffer().memoryAddress() + count * width,
        length * width);
    if (BitSetMethods.anySet(
        array.getBaseObject(), array.getBaseOffset() + Long.BYTES, header / Long.BYTES - 1L)) {
      IntStream.range(0, length).filter(array::isNullAt).forEach(index -> nulls.set(count + index));
    }
    lists.startNewValue(at);
    lists.endValue(at, length);
    count += length;
  }

  /** After the root has its row count. */
  public void finish() {
    ArrowBuf validity = values.getValidityBuffer();
    validity.setOne(0L, (count + 7L) / Byte.SIZE);
    nulls.stream().forEach(index -> BitVectorHelper.unsetBit(validity, index));
  }
}

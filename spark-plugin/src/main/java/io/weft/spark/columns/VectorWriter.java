package io.weft.spark.columns;

import java.util.BitSet;
import java.util.EnumSet;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVectorHelper;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.types.Types.MinorType;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.bitset.BitSetMethods;

/**
 * Copies one column of rows into an Arrow vector, for the types whose values have the same bytes in
 * both. It writes by address, and marks the nulls once for each batch.
 */
abstract class VectorWriter {
  private static final Set<MinorType> NUMBERS =
      EnumSet.of(
          MinorType.TINYINT,
          MinorType.SMALLINT,
          MinorType.INT,
          MinorType.BIGINT,
          MinorType.FLOAT4,
          MinorType.FLOAT8,
          MinorType.DATEDAY,
          MinorType.TIMESTAMPMICRO,
          MinorType.TIMESTAMPMICROTZ);

  final int ordinal;

  private VectorWriter(int ordinal) {
    this.ordinal = ordinal;
  }

  static Optional<VectorWriter> of(int ordinal, FieldVector vector) {
    if (holdsNumbers(vector)) {
      return Optional.of(new Numbers(ordinal, (BaseFixedWidthVector) vector));
    }
    if (vector instanceof BaseVariableWidthVector bytes) {
      return Optional.of(new Bytes(ordinal, bytes));
    }
    return vector instanceof ListVector lists && holdsNumbers(lists.getDataVector())
        ? Optional.of(new NumberArrays(ordinal, lists))
        : Optional.empty();
  }

  private static boolean holdsNumbers(FieldVector vector) {
    return NUMBERS.contains(vector.getMinorType());
  }

  /** Comes before each batch. */
  abstract void reset();

  abstract void add(UnsafeRow row, int at);

  /** Makes the vector hold the values so far. More may follow. */
  abstract void finish(int count);

  /** The nulls among a vector's values. */
  private static final class Nulls {
    private final BitSet indexes = new BitSet();
    private int marked;

    void clear() {
      indexes.clear();
      marked = 0;
    }

    void add(int index) {
      indexes.set(index);
    }

    void mark(ArrowBuf validity, int count) {
      long firstByte = marked / Byte.SIZE;
      validity.setOne(firstByte, (count + 7L) / Byte.SIZE - firstByte);
      for (int i = indexes.nextSetBit(marked & -Byte.SIZE); i >= 0; i = indexes.nextSetBit(i + 1)) {
        BitVectorHelper.unsetBit(validity, i);
      }
      marked = count;
    }
  }

  private static final class Numbers extends VectorWriter {
    private final BaseFixedWidthVector vector;
    private final int width;
    private final Nulls nulls = new Nulls();
    private int capacity;
    private long address;

    Numbers(int ordinal, BaseFixedWidthVector vector) {
      super(ordinal);
      this.vector = vector;
      this.width = vector.getTypeWidth();
    }

    @Override
    void reset() {
      nulls.clear();
      makeRoom(1);
    }

    @Override
    void add(UnsafeRow row, int at) {
      if (at >= capacity) {
        makeRoom(at + 1);
      }
      long word = 0;
      if (row.isNullAt(ordinal)) {
        nulls.add(at);
      } else {
        word = row.getLong(ordinal);
      }
      long target = address + (long) at * width;
      switch (width) {
        case Long.BYTES -> Platform.putLong(null, target, word);
        case Integer.BYTES -> Platform.putInt(null, target, (int) word);
        case Short.BYTES -> Platform.putShort(null, target, (short) word);
        default -> Platform.putByte(null, target, (byte) word);
      }
    }

    void addAll(UnsafeArrayData array, int at) {
      int length = array.numElements();
      if (length > capacity - at) {
        makeRoom(Math.addExact(at, length));
      }
      Object base = array.getBaseObject();
      int header = UnsafeArrayData.calculateHeaderPortionInBytes(length);
      Platform.copyMemory(
          base,
          array.getBaseOffset() + header,
          null,
          address + (long) at * width,
          (long) length * width);
      if (BitSetMethods.anySet(
          base, array.getBaseOffset() + Long.BYTES, header / Long.BYTES - 1L)) {
        IntStream.range(0, length).filter(array::isNullAt).forEach(index -> nulls.add(at + index));
      }
    }

    @Override
    void finish(int count) {
      nulls.mark(vector.getValidityBuffer(), count);
      vector.setValueCount(count);
    }

    private void makeRoom(int count) {
      while (vector.getValueCapacity() < count) {
        vector.reAlloc();
      }
      capacity = vector.getValueCapacity();
      address = vector.getDataBufferAddress();
    }
  }

  /** Strings or binary values. */
  private static final class Bytes extends VectorWriter {
    private final BaseVariableWidthVector vector;
    private final Nulls nulls = new Nulls();
    private int capacity;
    private int byteCapacity;
    private long offsets;
    private long data;
    private int used;

    Bytes(int ordinal, BaseVariableWidthVector vector) {
      super(ordinal);
      this.vector = vector;
    }

    @Override
    void reset() {
      nulls.clear();
      used = 0;
      makeRoom(1, 0);
    }

    @Override
    void add(UnsafeRow row, int at) {
      long place = 0;
      if (row.isNullAt(ordinal)) {
        nulls.add(at);
      } else {
        place = row.getLong(ordinal);
      }
      int length = (int) place;
      if (at >= capacity || length > byteCapacity - used) {
        makeRoom(at + 1, (long) used + length);
      }
      Platform.copyMemory(
          row.getBaseObject(),
          row.getBaseOffset() + (place >>> Integer.SIZE),
          null,
          data + used,
          length);
      used += length;
      Platform.putInt(null, offsets + (at + 1L) * Integer.BYTES, used);
    }

    @Override
    void finish(int count) {
      nulls.mark(vector.getValidityBuffer(), count);
      vector.setLastSet(count - 1);
      vector.setValueCount(count);
    }

    /** Past 2 GiB, Arrow throws as it does for Spark. */
    private void makeRoom(int count, long bytes) {
      while (vector.getValueCapacity() < count) {
        vector.reallocValidityAndOffsetBuffers();
      }
      while (vector.getByteCapacity() < bytes) {
        vector.reallocDataBuffer();
      }
      capacity = vector.getValueCapacity();
      byteCapacity = vector.getByteCapacity();
      offsets = vector.getOffsetBufferAddress();
      data = vector.getDataBufferAddress();
    }
  }

  /** Such as embeddings, each copied whole. */
  private static final class NumberArrays extends VectorWriter {
    private final ListVector lists;
    private final Numbers elements;
    private int used;

    NumberArrays(int ordinal, ListVector lists) {
      super(ordinal);
      this.lists = lists;
      this.elements = new Numbers(0, (BaseFixedWidthVector) lists.getDataVector());
    }

    /** The vector's own would write zeros over all the elements. */
    @Override
    void reset() {
      lists.getValidityBuffer().setZero(0, lists.getValidityBuffer().capacity());
      lists.setLastSet(-1);
      elements.reset();
      used = 0;
    }

    @Override
    void add(UnsafeRow row, int at) {
      if (!row.isNullAt(ordinal)) {
        UnsafeArrayData array = row.getArray(ordinal);
        elements.addAll(array, used);
        lists.startNewValue(at);
        lists.endValue(at, array.numElements());
        used += array.numElements();
      }
    }

    @Override
    void finish(int count) {
      lists.setValueCount(count);
      elements.finish(used);
    }
  }
}

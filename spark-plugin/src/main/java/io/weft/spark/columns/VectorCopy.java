package io.weft.spark.columns;

import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.unsafe.Platform;

/** Appends a batch's column to one of Arrow's own vectors, a buffer at a time. */
public final class VectorCopy {
  private VectorCopy() {}

  public static boolean suits(DataType type, FieldVector target) {
    return switch (Layout.of(type)) {
      case BYTE, SHORT, INT, LONG, FLOAT, DOUBLE, DECIMAL64 ->
          target instanceof BaseFixedWidthVector;
      case STRING, BINARY -> target instanceof BaseVariableWidthVector;
      case BOOLEAN -> false;
    };
  }

  /** {@code target} has been allocated or reset, and given {@code at} values since. */
  public static void append(BufferVector source, FieldVector target, int at) {
    while (target.getValueCapacity() < at + source.count) {
      if (target instanceof BaseVariableWidthVector variable) {
        variable.reallocValidityAndOffsetBuffers();
      } else {
        target.reAlloc();
      }
    }
    if (target instanceof BaseVariableWidthVector variable) {
      appendBytes(source, variable, at);
    } else if (target instanceof DecimalVector) {
      widen(source, target.getDataBufferAddress() + (long) at * DecimalVector.TYPE_WIDTH);
    } else {
      Platform.copyMemory(
          source.base,
          source.values,
          null,
          target.getDataBufferAddress() + source.layout.lengthOf(at),
          source.layout.lengthOf(source.count));
    }
    long validity = target.getValidityBufferAddress();
    for (int row = 0; row < source.count; row++) {
      if (!source.isNullAt(row)) {
        long address = validity + ((at + row) >> 3);
        Platform.putByte(
            null, address, (byte) (Platform.getByte(null, address) | 1 << ((at + row) & 7)));
      }
    }
  }

  private static void widen(BufferVector source, long target) {
    for (int row = 0; row < source.count; row++, target += 2 * Long.BYTES) {
      long unscaled = source.getLong(row);
      Platform.putLong(null, target, unscaled);
      Platform.putLong(null, target + Long.BYTES, unscaled >> (Long.SIZE - 1));
    }
  }

  private static void appendBytes(BufferVector source, BaseVariableWidthVector target, int at) {
    int start = target.getOffsetBuffer().getInt((long) at * Integer.BYTES);
    while (target.getByteCapacity() < Math.addExact(start, source.extent)) {
      target.reallocDataBuffer();
    }
    Platform.copyMemory(
        source.base, source.values, null, target.getDataBufferAddress() + start, source.extent);
    long offsets = target.getOffsetBufferAddress() + (long) at * Integer.BYTES;
    for (int row = 1; row <= source.count; row++) {
      Platform.putInt(null, offsets + (long) row * Integer.BYTES, start + source.start(row));
    }
    target.setLastSet(at + source.count - 1);
  }
}

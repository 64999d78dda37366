package io.weft.spark.columns;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** Makes rows of any batch through generated code. Arrow's arrays of numbers are copied whole. */
final class ProjectedRows {
  private static final Set<DataType> NUMBERS =
      Set.of(
          DataTypes.ByteType,
          DataTypes.ShortType,
          DataTypes.IntegerType,
          DataTypes.LongType,
          DataTypes.FloatType,
          DataTypes.DoubleType);

  private final StructField[] fields;
  private final StructField[] leading;
  private final @Nullable Supplier<InternalRow> leadingRows;
  private final JoinedRow whole = new JoinedRow();
  private final int[] arrayColumns;
  private final ArrayCopy[] copies;
  private final GenericInternalRow arrays;
  private final JoinedRow joined = new JoinedRow();
  private @Nullable UnsafeProjection toUnsafe;

  /** Each row begins with the next of {@code leadingRows}, unless that is null. */
  ProjectedRows(
      StructType schema, StructType leading, @Nullable Supplier<InternalRow> leadingRows) {
    this.fields = schema.fields();
    this.leading = leading.fields();
    this.leadingRows = leadingRows;
    this.arrayColumns =
        IntStream.range(0, fields.length)
            .filter(
                i ->
                    fields[i].dataType() instanceof ArrayType array
                        && NUMBERS.contains(array.elementType()))
            .toArray();
    this.copies =
        Stream.generate(ArrayCopy::new).limit(arrayColumns.length).toArray(ArrayCopy[]::new);
    this.arrays = new GenericInternalRow(arrayColumns.length);
  }

  IntFunction<InternalRow> rowsOf(ColumnarBatch batch) {
    UnsafeProjection projection = toUnsafe == null ? generate() : toUnsafe;
    toUnsafe = projection;
    for (int i = 0; i < copies.length; i++) {
      copies[i].lists =
          batch.column(arrayColumns[i]) instanceof ArrowColumnVector arrow
                  && DataType.equalsIgnoreNullability(
                      arrow.dataType(), fields[arrayColumns[i]].dataType())
                  && arrow.getValueVector() instanceof ListVector lists
                  && lists.getDataVector().getValueCount() > 0
                  && lists.getDataVector().getNullCount() == 0
              ? lists
              : null;
    }
    return row -> {
      InternalRow cells =
          copies.length == 0 ? batch.getRow(row) : withArrays(batch.getRow(row), row);
      return projection.apply(leadingRows == null ? cells : whole.apply(leadingRows.get(), cells));
    };
  }

  private InternalRow withArrays(InternalRow cells, int row) {
    for (int i = 0; i < copies.length; i++) {
      int column = arrayColumns[i];
      if (cells.isNullAt(column)) {
        arrays.setNullAt(i);
      } else {
        arrays.update(i, copies[i].lists == null ? cells.getArray(column) : copies[i].of(row));
      }
    }
    return joined.apply(cells, arrays);
  }

  private UnsafeProjection generate() {
    List<Expression> columns = new ArrayList<>();
    for (StructField field : leading) {
      columns.add(new BoundReference(columns.size(), field.dataType(), field.nullable()));
    }
    for (int i = 0; i < fields.length; i++) {
      int array = Arrays.binarySearch(arrayColumns, i);
      columns.add(
          new BoundReference(
              leading.length + (array < 0 ? i : fields.length + array),
              fields[i].dataType(),
              fields[i].nullable()));
    }
    return UnsafeProjection.create(Iterators.list(columns));
  }

  /** One array at a time in the form of a row, which generated code then copies in one go. */
  private static final class ArrayCopy {
    private final UnsafeArrayData array = new UnsafeArrayData();
    private long[] words = new long[0];

    /** Null where an element is, as that needs the slow way. */
    @Nullable ListVector lists;

    UnsafeArrayData of(int row) {
      ListVector source = requireNonNull(lists);
      BaseFixedWidthVector values = (BaseFixedWidthVector) source.getDataVector();
      long width = values.getTypeWidth();
      int start = source.getElementStartIndex(row);
      int length = source.getElementEndIndex(row) - start;
      Objects.checkFromIndexSize(start * width, length * width, values.getDataBuffer().capacity());
      int header = UnsafeArrayData.calculateHeaderPortionInBytes(length);
      int size =
          Math.toIntExact(header + (length * width + Long.BYTES - 1) / Long.BYTES * Long.BYTES);
      if (words.length < size / Long.BYTES) {
        words = new long[size / Long.BYTES];
      }
      // Rows are compared by their bytes, so the padding must be zeros too.
      words[size / Long.BYTES - 1] = 0;
      Arrays.fill(words, 0, header / Long.BYTES, 0);
      words[0] = length;
      Platform.copyMemory(
          null,
          values.getDataBuffer().memoryAddress() + start * width,
          words,
          (long) Platform.LONG_ARRAY_OFFSET + header,
          length * width);
      array.pointTo(words, Platform.LONG_ARRAY_OFFSET, size);
      return array;
    }
  }
}

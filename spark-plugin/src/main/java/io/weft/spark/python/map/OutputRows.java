package io.weft.spark.python.map;

import static java.util.Objects.requireNonNull;

import io.weft.arrow.share.Batches;
import io.weft.spark.batches.Iterators;
import io.weft.spark.table.NumberArrays;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatchRow;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** The rows of the batches that Python hands back. Arrays of numbers are copied whole. */
final class OutputRows implements Iterator<InternalRow> {
  private final MapInArrowTask mapTask;
  private final int columnCount;
  private final int[] arrayColumns;
  private final ArrayCopy[] copies;
  private final GenericInternalRow arrays;
  private final JoinedRow joined = new JoinedRow();
  private final UnsafeProjection toUnsafe;
  private ColumnarBatchRow cells = new ColumnarBatchRow(new ColumnVector[0]);
  private @Nullable ArrowReader batch;
  private int rowCount;
  private int next;
  private boolean taskEnded;

  OutputRows(MapInArrowTask mapTask, StructType schema, TaskContext task) {
    this.mapTask = mapTask;
    StructField[] fields = schema.fields();
    this.columnCount = fields.length;
    this.arrayColumns =
        IntStream.range(0, fields.length)
            .filter(i -> NumberArrays.suits(fields[i].dataType()))
            .toArray();
    this.copies =
        Stream.generate(ArrayCopy::new).limit(arrayColumns.length).toArray(ArrayCopy[]::new);
    this.arrays = new GenericInternalRow(arrayColumns.length);
    List<Expression> columns = new ArrayList<>();
    for (int i = 0; i < fields.length; i++) {
      int array = Arrays.binarySearch(arrayColumns, i);
      columns.add(
          new BoundReference(
              array < 0 ? i : fields.length + array, fields[i].dataType(), /* nullable= */ true));
    }
    this.toUnsafe = UnsafeProjection.create(Iterators.list(columns));
    // Later than a listener, for a thread of the task's that still pulls rows.
    Batches.current().scope().onEnd(this, this::endWithTask);
  }

  @Override
  public boolean hasNext() {
    try {
      while (next == rowCount) {
        closeBatch();
        Optional<ArrowReader> output = mapTask.nextOutput();
        if (output.isEmpty()) {
          return false;
        }
        load(output.get());
      }
      return true;
    } catch (IOException | InterruptedException e) {
      // As they are, since Spark knows a killed task by the interrupt.
      Platform.throwException(e);
      return false;
    }
  }

  @Override
  public InternalRow next() {
    if (!hasNext()) {
      throw new NoSuchElementException("no more rows");
    }
    return nextRow();
  }

  private synchronized InternalRow nextRow() {
    if (taskEnded) {
      throw new IllegalStateException("rows were read after their task had ended");
    }
    cells.rowId = next++;
    for (int i = 0; i < copies.length; i++) {
      int column = arrayColumns[i];
      if (cells.isNullAt(column)) {
        arrays.setNullAt(i);
      } else {
        arrays.update(
            i, copies[i].lists == null ? cells.getArray(column) : copies[i].of(cells.rowId));
      }
    }
    return toUnsafe.apply(joined.apply(cells, arrays));
  }

  private void load(ArrowReader loaded) throws IOException {
    batch = loaded;
    VectorSchemaRoot root = loaded.getVectorSchemaRoot();
    cells =
        new ColumnarBatchRow(
            root.getFieldVectors().stream()
                .limit(columnCount)
                .map(ArrowColumnVector::new)
                .toArray(ColumnVector[]::new));
    for (int i = 0; i < copies.length; i++) {
      copies[i].lists =
          root.getVector(arrayColumns[i]) instanceof ListVector lists
                  && lists.getDataVector().getValueCount() > 0
                  && lists.getDataVector().getNullCount() == 0
              ? lists
              : null;
    }
    rowCount = root.getRowCount();
    next = 0;
  }

  private synchronized void endWithTask() {
    taskEnded = true;
    closeBatch();
  }

  private synchronized void closeBatch() {
    try {
      if (batch != null) {
        batch.close();
        batch = null;
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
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

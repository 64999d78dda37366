package io.weft.spark.table;

import io.weft.spark.batches.Iterators;
import io.weft.spark.batches.NumberArrays;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.ProjectingInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.arrow.ArrowWriter;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Writes rows: arrays of numbers whole, and the rest a cell at a time. */
public final class RowFiller implements Filler {
  private final scala.collection.Iterator<InternalRow> input;
  private final StructType schema;
  private final VectorSchemaRoot root;
  private final int mostRows;
  private final int usualRowBytes;
  private final List<NumberArrays> arrays = new ArrayList<>();
  private final ProjectingInternalRow rest;
  private final ArrowWriter writer;
  private @Nullable UnsafeProjection toUnsafe;

  public RowFiller(
      scala.collection.Iterator<InternalRow> input,
      StructType schema,
      VectorSchemaRoot root,
      int mostRows) {
    this.input = input;
    this.schema = schema;
    this.root = root;
    this.mostRows = Math.min(mostRows, BATCH_ROWS);
    this.usualRowBytes = schema.defaultSize();
    List<Integer> others = new ArrayList<>();
    for (int i = 0; i < schema.size(); i++) {
      if (NumberArrays.suits(schema.fields()[i].dataType())) {
        arrays.add(new NumberArrays(i, (ListVector) root.getVector(i)));
      } else {
        others.add(i);
      }
    }
    this.rest =
        new ProjectingInternalRow(
            new StructType(
                others.stream().map(i -> schema.fields()[i]).toArray(StructField[]::new)),
            Iterators.<Object>list(others).toIndexedSeq());
    this.writer =
        ArrowWriter.create(new VectorSchemaRoot(others.stream().map(root::getVector).toList()));
  }

  @Override
  public boolean hasMore() {
    return input.hasNext();
  }

  @Override
  public void fill() {
    writer.reset();
    arrays.forEach(NumberArrays::reset);
    long rowBytes = 0;
    int count = 0;
    do {
      InternalRow row = input.next();
      if (arrays.isEmpty()) {
        writer.write(row);
      } else {
        row = writeInParts(row, count);
      }
      rowBytes += row instanceof UnsafeRow unsafe ? unsafe.getSizeInBytes() : usualRowBytes;
    } while (++count < mostRows && rowBytes < BATCH_BYTES && input.hasNext());
    writer.finish();
    root.setRowCount(count);
    arrays.forEach(NumberArrays::finish);
  }

  private UnsafeRow writeInParts(InternalRow row, int at) {
    UnsafeRow unsafe = row instanceof UnsafeRow already ? already : toUnsafe().apply(row);
    int rowsExpected = Math.min(mostRows, BATCH_BYTES / unsafe.getSizeInBytes() + 1);
    for (NumberArrays column : arrays) {
      column.add(unsafe, at, rowsExpected);
    }
    rest.project(unsafe);
    writer.write(rest);
    return unsafe;
  }

  private UnsafeProjection toUnsafe() {
    if (toUnsafe == null) {
      toUnsafe = UnsafeProjection.create(schema);
    }
    return toUnsafe;
  }
}

package io.weft.spark.columns;

import java.util.ArrayList;
import java.util.NoSuchElementException;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;
import scala.collection.AbstractIterator;

/** The rows of batches. Each is valid until the next call of {@link #next}. */
public final class ColumnarRows extends AbstractIterator<InternalRow> {
  /** Gives one batch's rows, which are asked for in order. */
  private interface Converter {
    IntFunction<InternalRow> rowsOf(ColumnarBatch batch);
  }

  private final scala.collection.Iterator<ColumnarBatch> batches;
  private final Converter converter;
  private final TaskContext task;
  private IntFunction<InternalRow> rows = new ArrayList<InternalRow>()::get;
  private int next;
  private int count;

  private ColumnarRows(
      scala.collection.Iterator<ColumnarBatch> batches, Converter converter, TaskContext task) {
    this.batches = batches;
    this.converter = converter;
    this.task = task;
  }

  /** As {@code UnsafeRow}s, by the fastest way that each batch allows. */
  public static ColumnarRows of(
      scala.collection.Iterator<ColumnarBatch> batches, StructType schema, TaskContext task) {
    RowBuilder builder = Layout.suits(schema) ? new RowBuilder(schema.size()) : null;
    ProjectedRows projected =
        new ProjectedRows(
            new StructType(
                Stream.of(schema.fields())
                    .map(field -> DataTypes.createStructField(field.name(), field.dataType(), true))
                    .toArray(StructField[]::new)),
            new StructType(),
            null);
    return new ColumnarRows(
        batches,
        batch ->
            builder != null && RowBuilder.suits(batch)
                ? builder.rowsOf(batch)
                : projected.rowsOf(batch),
        task);
  }

  /**
   * As Spark's projection makes them, which fails on a null where the schema allows none. Each
   * begins with the next of {@code leadingRows}, unless that is null.
   */
  public static ColumnarRows projected(
      scala.collection.Iterator<ColumnarBatch> batches,
      StructType schema,
      StructType leading,
      @Nullable Supplier<InternalRow> leadingRows,
      TaskContext task) {
    return new ColumnarRows(batches, new ProjectedRows(schema, leading, leadingRows)::rowsOf, task);
  }

  /** Each row is a view of its batch. */
  public static ColumnarRows views(
      scala.collection.Iterator<ColumnarBatch> batches, TaskContext task) {
    return new ColumnarRows(batches, batch -> batch::getRow, task);
  }

  @Override
  public boolean hasNext() {
    task.killTaskIfInterrupted();
    return next < count || nextBatch();
  }

  @Override
  public InternalRow next() {
    if (next == count && !nextBatch()) {
      throw new NoSuchElementException("no more rows");
    }
    return rows.apply(next++);
  }

  private boolean nextBatch() {
    while (next == count && batches.hasNext()) {
      ColumnarBatch batch = batches.next();
      rows = converter.rowsOf(batch);
      next = 0;
      count = batch.numRows();
    }
    return next < count;
  }
}

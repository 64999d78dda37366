package io.weft.spark.exchange;

import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;
import scala.collection.AbstractIterator;

/** The rows of batches, one at a time. */
final class BatchRows extends AbstractIterator<InternalRow> {
  private final scala.collection.Iterator<ColumnarBatch> batches;
  private final @Nullable UnsafeProjection projection;
  private final TaskContext task;
  private ColumnarBatch batch = new ColumnarBatch(new ColumnVector[0]);
  private int next;
  private int rows;

  /** With no {@code projection}, each row is a view of its batch. */
  BatchRows(
      scala.collection.Iterator<ColumnarBatch> batches,
      @Nullable UnsafeProjection projection,
      TaskContext task) {
    this.batches = batches;
    this.projection = projection;
    this.task = task;
  }

  @Override
  public boolean hasNext() {
    task.killTaskIfInterrupted();
    return next < rows || nextBatch();
  }

  @Override
  public InternalRow next() {
    if (next == rows && !nextBatch()) {
      throw new NoSuchElementException("no more rows");
    }
    InternalRow view = batch.getRow(next++);
    return projection == null ? view : projection.apply(view);
  }

  private boolean nextBatch() {
    while (next == rows && batches.hasNext()) {
      batch = batches.next();
      next = 0;
      rows = batch.numRows();
    }
    return next < rows;
  }
}

package io.weft.spark.exchange;

import io.weft.spark.shuffle.columns.RowBuilder;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.collection.AbstractIterator;

/** The rows of an Arrow exchange's batches, for the schemas that {@link RowBuilder} suits. */
final class BuiltRows extends AbstractIterator<InternalRow> {
  private final scala.collection.Iterator<ColumnarBatch> batches;
  private final RowBuilder builder;
  private final TaskContext task;
  private ColumnarBatch batch = new ColumnarBatch(new ColumnVector[0]);

  /** How many of the batch's rows have been built, and how many are still to be. */
  private int done;

  private int left;

  /** Among the rows last built. */
  private int next;

  private int built;

  BuiltRows(scala.collection.Iterator<ColumnarBatch> batches, int columns, TaskContext task) {
    this.batches = batches;
    this.builder = new RowBuilder(columns);
    this.task = task;
  }

  @Override
  public boolean hasNext() {
    task.killTaskIfInterrupted();
    return next < built || left > 0 || batches.hasNext();
  }

  @Override
  public InternalRow next() {
    if (next == built) {
      buildMore();
    }
    return builder.row(next++);
  }

  private void buildMore() {
    if (left == 0) {
      batch = batches.next();
      done = 0;
      left = batch.numRows();
    }
    built = builder.build(batch, done);
    next = 0;
    done += built;
    left -= built;
  }
}

package io.weft.spark.python.map;

import io.weft.arrow.share.Batches;
import io.weft.spark.batches.ColumnarRows;
import io.weft.spark.batches.Iterators;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** The rows of the batches that Python hands back. */
final class OutputRows implements Iterator<InternalRow> {
  private final MapInArrowTask mapTask;
  private final int columns;
  private final ColumnarRows rows;
  private @Nullable ArrowReader batch;
  private boolean taskEnded;

  OutputRows(MapInArrowTask mapTask, StructType schema, TaskContext task) {
    this.mapTask = mapTask;
    this.columns = schema.size();
    Iterator<ColumnarBatch> batches =
        Stream.generate(this::nextBatch)
            .takeWhile(Optional::isPresent)
            .map(Optional::get)
            .iterator();
    this.rows = ColumnarRows.of(Iterators.toScala(batches), schema, task);
    // Later than a listener, for a thread of the task's that still pulls rows.
    Batches.current().scope().onEnd(this, this::endWithTask);
  }

  @Override
  public boolean hasNext() {
    return rows.hasNext();
  }

  @Override
  public InternalRow next() {
    if (!hasNext()) {
      throw new NoSuchElementException("no more rows");
    }
    synchronized (this) {
      if (taskEnded) {
        throw new IllegalStateException("rows were read after their task had ended");
      }
      return rows.next();
    }
  }

  private Optional<ColumnarBatch> nextBatch() {
    try {
      closeBatch();
      batch = mapTask.nextOutput().orElse(null);
      if (batch == null) {
        return Optional.empty();
      }
      VectorSchemaRoot root = batch.getVectorSchemaRoot();
      ColumnVector[] vectors =
          root.getFieldVectors().stream()
              .limit(columns)
              .map(ArrowColumnVector::new)
              .toArray(ColumnVector[]::new);
      return Optional.of(new ColumnarBatch(vectors, root.getRowCount()));
    } catch (IOException | InterruptedException e) {
      // As they are, since Spark knows a killed task by the interrupt.
      Platform.throwException(e);
      return Optional.empty();
    }
  }

  private synchronized void endWithTask() {
    taskEnded = true;
    closeBatch();
  }

  private synchronized void closeBatch() {
    try (ArrowReader ended = batch) {
      batch = null;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

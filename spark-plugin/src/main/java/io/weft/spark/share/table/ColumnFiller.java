package io.weft.spark.share.table;

import io.weft.spark.columns.BufferVector;
import io.weft.spark.columns.VectorCopy;
import io.weft.spark.shim.BatchFiller;
import io.weft.spark.shuffle.format.BatchCarrier;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.arrow.ArrowWriter;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.sql.vectorized.ColumnarBatchRow;

/** Joins an Arrow exchange's small batches, a buffer at a time where the type allows. */
final class ColumnFiller implements BatchFiller {
  private final List<Integer> copied = new ArrayList<>();
  private final List<Integer> written = new ArrayList<>();

  /** For the other columns, which it reads a cell at a time. */
  private final ArrowWriter writer;

  ColumnFiller(StructType schema, VectorSchemaRoot root) {
    for (int i = 0; i < schema.size(); i++) {
      (VectorCopy.suits(schema.fields()[i].dataType(), root.getVector(i)) ? copied : written)
          .add(i);
    }
    copied.forEach(i -> root.getVector(i).allocateNew());
    this.writer =
        ArrowWriter.create(new VectorSchemaRoot(written.stream().map(root::getVector).toList()));
  }

  @Override
  public void fill(
      VectorSchemaRoot root,
      scala.collection.Iterator<InternalRow> carriers,
      int mostRows,
      long mostBytes) {
    writer.reset();
    copied.forEach(i -> root.getVector(i).reset());
    long bytes = 0;
    int count = 0;
    do {
      BatchCarrier carrier = (BatchCarrier) carriers.next();
      append(carrier.batch(), root, count);
      count += carrier.batch().numRows();
      bytes += carrier.length();
    } while (count < mostRows && bytes < mostBytes && carriers.hasNext());
    writer.finish();
    root.setRowCount(count);
  }

  private void append(ColumnarBatch batch, VectorSchemaRoot root, int at) {
    for (int i : copied) {
      VectorCopy.append((BufferVector) batch.column(i), root.getVector(i), at);
    }
    if (!written.isEmpty()) {
      ColumnarBatchRow view =
          new ColumnarBatchRow(written.stream().map(batch::column).toArray(ColumnVector[]::new));
      for (view.rowId = 0; view.rowId < batch.numRows(); view.rowId++) {
        writer.write(view);
      }
    }
  }
}

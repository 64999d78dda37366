package io.weft.spark.share.table;

import io.weft.spark.columns.BatchWriter;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Fills batches from a query's rows. */
final class RowFiller implements Filler {
  private final scala.collection.Iterator<InternalRow> input;
  private final VectorSchemaRoot root;
  private final BatchWriter writer;

  RowFiller(
      scala.collection.Iterator<InternalRow> input, StructType schema, VectorSchemaRoot root) {
    this.input = input;
    this.root = root;
    this.writer = new BatchWriter(schema, root.getFieldVectors());
  }

  @Override
  public boolean hasMore() {
    return input.hasNext();
  }

  @Override
  public void fill() {
    writer.reset();
    long bytes = 0;
    do {
      bytes += writer.add(input.next());
    } while (writer.count() < BATCH_ROWS && bytes < BATCH_BYTES && input.hasNext());
    writer.finish();
    root.setRowCount(writer.count());
  }
}

package io.weft.spark.table;

import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.arrow.ArrowWriter;
import org.apache.spark.sql.types.StructType;

/** Writes rows, a cell at a time. */
final class RowFiller implements Filler {
  private final scala.collection.Iterator<InternalRow> input;
  private final int usualRowBytes;
  private final ArrowWriter writer;

  RowFiller(
      scala.collection.Iterator<InternalRow> input, StructType schema, VectorSchemaRoot root) {
    this.input = input;
    this.usualRowBytes = schema.defaultSize();
    this.writer = ArrowWriter.create(root);
  }

  @Override
  public boolean hasMore() {
    return input.hasNext();
  }

  @Override
  public void fill() {
    writer.reset();
    long rowBytes = 0;
    int count = 0;
    do {
      InternalRow row = input.next();
      writer.write(row);
      rowBytes += row instanceof UnsafeRow unsafe ? unsafe.getSizeInBytes() : usualRowBytes;
    } while (++count < BATCH_ROWS && rowBytes < BATCH_BYTES && input.hasNext());
    writer.finish();
  }
}

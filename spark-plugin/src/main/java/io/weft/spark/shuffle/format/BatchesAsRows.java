package io.weft.spark.shuffle.format;

import io.weft.spark.columns.BatchFormat;
import io.weft.spark.columns.BatchView;
import io.weft.spark.columns.DamagedOutputException;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import scala.reflect.ClassTag;

/** Reads a block of Arrow batches as the rows that a reader of an SQL shuffle expects. */
final class BatchesAsRows extends DeserializationStream {
  private final DataInputStream in;
  private final BatchView view;
  private final UnsafeProjection toRow;
  private int next;
  private int rows;

  BatchesAsRows(StructType schema, InputStream frames) {
    this.in = new DataInputStream(frames);
    this.view = new BatchView(schema);
    this.toRow = UnsafeProjection.create(schema);
  }

  /** As in Spark's own serializer, keys are not sent. */
  @Override
  @SuppressWarnings("unchecked")
  public <T> T readKey(ClassTag<T> tag) {
    return (T) Integer.valueOf(0);
  }

  /** A copy, since Spark's iterator reads one ahead. */
  @Override
  @SuppressWarnings("unchecked")
  public <T> T readObject(ClassTag<T> tag) {
    try {
      if (next == rows) {
        readBatch();
      }
    } catch (IOException e) {
      // As it is, since an EOFException tells Spark's iterator of the end.
      Platform.throwException(e);
    }
    return (T) toRow.apply(view.batch().getRow(next++)).copy();
  }

  private void readBatch() throws IOException {
    int length = Integer.reverseBytes(in.readInt());
    byte[] rest = in.readNBytes(Math.max(0, length - Integer.BYTES));
    if (length < BatchFormat.HEADER || rest.length < length - Integer.BYTES) {
      throw new DamagedOutputException("a block ends in the middle of a batch");
    }
    ByteBuffer batch = ByteBuffer.allocate(length).order(ByteOrder.LITTLE_ENDIAN);
    view.pointTo(batch.putInt(length).put(rest).array(), Platform.BYTE_ARRAY_OFFSET, length);
    next = 0;
    rows = view.batch().numRows();
  }

  @Override
  public void close() {
    try {
      in.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

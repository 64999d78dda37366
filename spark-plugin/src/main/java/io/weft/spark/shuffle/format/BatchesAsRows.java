package io.weft.spark.shuffle.format;

import io.weft.spark.columns.BatchFormat;
import io.weft.spark.columns.BatchView;
import io.weft.spark.columns.DamagedOutputException;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import scala.reflect.ClassTag;

/** Reads a block of Arrow batches as the rows that a reader of an SQL shuffle expects. */
public final class BatchesAsRows extends StreamsOnly {
  private final StructType schema;

  private BatchesAsRows(StructType schema) {
    this.schema = schema;
  }

  /**
   * An Arrow exchange's serializer. Only a library that fetches blocks itself makes an instance.
   */
  public static ColumnsSerializer serializer(StructType schema, SQLMetric dataSize) {
    return new ColumnsSerializer(schema, dataSize) {
      private static final long serialVersionUID = 1L;

      @Override
      public SerializerInstance newInstance() {
        return new BatchesAsRows(schema());
      }
    };
  }

  @Override
  public DeserializationStream deserializeStream(InputStream in) {
    return new Reader(new DataInputStream(in));
  }

  @Override
  public SerializationStream serializeStream(OutputStream out) {
    throw unsupported();
  }

  private final class Reader extends DeserializationStream {
    private final DataInputStream in;
    private final BatchView view = new BatchView(schema);
    private final UnsafeProjection toRow = UnsafeProjection.create(schema);
    private int next;
    private int rows;

    Reader(DataInputStream in) {
      this.in = in;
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
}

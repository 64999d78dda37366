package io.weft.spark.shuffle.format;

import static org.apache.spark.unsafe.Platform.BYTE_ARRAY_OFFSET;

import io.weft.spark.columns.BatchFormat;
import io.weft.spark.columns.BatchView;
import io.weft.spark.columns.DamagedOutputException;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import org.apache.commons.io.function.IOConsumer;
import org.apache.commons.io.output.CountingOutputStream;
import org.apache.spark.SparkConf;
import org.apache.spark.io.CompressionCodec;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Measures samples of frames as stock Spark would have written them. */
public final class StockSize {
  private final @Nullable CompressionCodec codec;
  private final @Nullable Batches batches;

  public StockSize(SparkConf conf, Serializer serializer) {
    this.codec =
        conf.getBoolean("spark.shuffle.compress", true)
            ? org.apache.spark.io.CompressionCodec$.MODULE$.createCodec(conf)
            : null;
    this.batches =
        serializer instanceof ColumnsSerializer columns ? new Batches(columns.schema()) : null;
  }

  /** Whether stock Spark writes the frames' very bytes. */
  public boolean isSameAsFrames() {
    return codec == null && batches == null;
  }

  /** The length of what {@code content} writes, after Spark's codec. */
  public long compressed(IOConsumer<OutputStream> content) {
    CountingOutputStream counter = new CountingOutputStream(OutputStream.nullOutputStream());
    try (OutputStream out = compressing(counter)) {
      content.accept(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return counter.getByteCount();
  }

  /** Writes what stock Spark would have compressed in place of a frame. */
  public void writeRecords(byte[] frame, int length, OutputStream out) throws IOException {
    if (batches == null || !batches.writeRows(frame, length, out)) {
      out.write(frame, 0, length);
    }
  }

  @Nullable CompressionCodec codec() {
    return codec;
  }

  OutputStream compressing(OutputStream out) {
    return codec == null ? out : codec.compressedOutputStream(out);
  }

  /** Batches compress quite unlike their rows. */
  private record Batches(BatchView view, UnsafeProjection toRow) {
    Batches(StructType schema) {
      this(new BatchView(schema), UnsafeProjection.create(schema));
    }

    /** Returns false for a piece of a long row. */
    boolean writeRows(byte[] frame, int end, OutputStream out) throws IOException {
      byte[] header = new byte[RowFormat.HEADER];
      for (int at = 0, length; at < end; at += length) {
        long address = (long) BYTE_ARRAY_OFFSET + at;
        length = end - at < BatchFormat.HEADER ? 0 : BatchFormat.length(frame, address);
        if (length < BatchFormat.HEADER || length > end - at) {
          return false;
        }
        try {
          view.pointTo(frame, address, length);
          for (int i = 0; i < view.batch().numRows(); i++) {
            UnsafeRow row = toRow.apply(view.batch().getRow(i));
            RowFormat.putLength(header, 0, row.getSizeInBytes());
            out.write(header);
            out.write(row.getBytes());
          }
        } catch (DamagedOutputException e) {
          return false;
        }
      }
      return true;
    }
  }
}

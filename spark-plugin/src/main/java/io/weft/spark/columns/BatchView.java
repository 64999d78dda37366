package io.weft.spark.columns;

import java.util.Arrays;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** Shows one batch after another as a {@link ColumnarBatch}, without copying or allocating. */
public final class BatchView {
  private final BufferVector[] columns;
  private final ColumnarBatch batch;
  private final long flagsLength;

  private @Nullable Object base;
  private long flags;
  private long position;
  private long end;
  private int column;

  public BatchView(StructType schema) {
    this.columns =
        Arrays.stream(schema.fields())
            .map(field -> new BufferVector(field.dataType()))
            .toArray(BufferVector[]::new);
    this.batch = new ColumnarBatch(columns);
    this.flagsLength = BatchFormat.bitmapLength(columns.length);
  }

  /** Always the same object, which shows the last batch pointed at. */
  public ColumnarBatch batch() {
    return batch;
  }

  /** Whatever the bytes hold, nothing outside them will be read. */
  public void pointTo(@Nullable Object newBase, long address, int length) {
    base = newBase;
    position = address;
    end = address + length;
    column = 0;
    int rows = Platform.getInt(base, take(BatchFormat.HEADER) + Integer.BYTES);
    flags = take(flagsLength);
    if (rows <= 0 || rows > Scatter.MOST_ROWS) {
      throw damaged();
    }
    for (BufferVector vector : columns) {
      vector.load(this, rows);
    }
    if (position != end) {
      throw damaged();
    }
    batch.setNumRows(rows);
  }

  @Nullable Object base() {
    return base;
  }

  boolean nextColumnHasValidity() {
    return BufferVector.bit(base, flags, column++);
  }

  /** Returns the address of the next buffer. */
  long take(long length) {
    long start = position;
    if (length < 0 || BatchFormat.padded(length) > end - start) {
      throw damaged();
    }
    position += BatchFormat.padded(length);
    return start;
  }

  static DamagedOutputException damaged() {
    return new DamagedOutputException("a batch's buffers contradict its length");
  }
}

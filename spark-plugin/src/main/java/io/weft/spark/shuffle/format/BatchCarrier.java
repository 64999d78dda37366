package io.weft.spark.shuffle.format;

import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Takes a batch through Spark's reader of SQL shuffles, which passes on only rows. */
public final class BatchCarrier extends GenericInternalRow {
  private static final long serialVersionUID = 1L;

  private final transient ColumnarBatch batch;
  private int length;

  public BatchCarrier(ColumnarBatch batch) {
    super(0);
    this.batch = batch;
  }

  /** Valid until the reader is asked whether it has another. */
  public ColumnarBatch batch() {
    return batch;
  }

  /** The batch's size in bytes. */
  public int length() {
    return length;
  }

  public void setLength(int length) {
    this.length = length;
  }
}

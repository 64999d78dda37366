package io.weft.spark.shuffle.format;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Where a map task puts SQL's rows. It has copied them by the time that it returns. */
public interface RowSink {
  void add(int partition, InternalRow row);

  /** {@code partitions} has one entry for each row. */
  void add(int[] partitions, ColumnarBatch batch);
}

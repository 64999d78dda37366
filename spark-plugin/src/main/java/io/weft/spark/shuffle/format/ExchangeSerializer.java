package io.weft.spark.shuffle.format;

import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.metric.SQLMetric;

/** Marks an SQL shuffle whose map tasks were planned for Weft's writer, and work with no other. */
public sealed class ExchangeSerializer extends UnsafeRowSerializer permits ColumnsSerializer {
  private static final long serialVersionUID = 1L;

  public ExchangeSerializer(int fields, SQLMetric dataSize) {
    super(fields, dataSize);
  }
}

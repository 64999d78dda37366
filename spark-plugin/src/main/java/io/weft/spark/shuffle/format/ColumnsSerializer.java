package io.weft.spark.shuffle.format;

import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;

/** Asks for an SQL shuffle to be carried as Arrow batches, and names their schema. */
public final class ColumnsSerializer extends UnsafeRowSerializer implements ArrowRecords {
  private static final long serialVersionUID = 1L;

  private final StructType schema;

  public ColumnsSerializer(StructType schema, SQLMetric dataSize) {
    super(schema.size(), dataSize);
    this.schema = schema;
  }

  public StructType schema() {
    return schema;
  }
}

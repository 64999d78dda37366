package io.weft.spark.shuffle.format;

import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;

/** Asks for an SQL shuffle to be carried as Arrow batches, and names their schema. */
public abstract non-sealed class ColumnsSerializer extends ExchangeSerializer
    implements ArrowRecords {
  private static final long serialVersionUID = 1L;

  private final StructType schema;

  protected ColumnsSerializer(StructType schema, SQLMetric dataSize) {
    super(schema.size(), dataSize);
    this.schema = schema;
  }

  public StructType schema() {
    return schema;
  }
}

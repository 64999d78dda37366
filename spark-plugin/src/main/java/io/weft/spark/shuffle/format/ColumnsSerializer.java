package io.weft.spark.shuffle.format;

import java.io.InputStream;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;

/** Asks for an SQL shuffle to be carried as Arrow batches, and names their schema. */
public final class ColumnsSerializer extends ExchangeSerializer implements ArrowRecords {
  private static final long serialVersionUID = 1L;

  private final StructType schema;

  public ColumnsSerializer(StructType schema, SQLMetric dataSize) {
    super(schema.size(), dataSize);
    this.schema = schema;
  }

  public StructType schema() {
    return schema;
  }

  @Override
  DeserializationStream rowsOf(InputStream frames) {
    return new BatchesAsRows(schema, frames);
  }
}

package io.weft.spark.shuffle.format;

import java.io.InputStream;
import java.io.OutputStream;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.metric.SQLMetric;

/** Marks an SQL shuffle whose map tasks were planned for Weft's writer, and work with no other. */
public sealed class ExchangeSerializer extends UnsafeRowSerializer permits ColumnsSerializer {
  private static final long serialVersionUID = 1L;

  public ExchangeSerializer(int fields, SQLMetric dataSize) {
    super(fields, dataSize);
  }

  /** Only a library that fetches blocks itself makes an instance. */
  @Override
  public SerializerInstance newInstance() {
    return new StreamsOnly() {
      @Override
      public DeserializationStream deserializeStream(InputStream block) {
        return rowsOf(NarrowedFrames.of(ExchangeSerializer.this).orElseThrow().widening(block));
      }

      @Override
      public SerializationStream serializeStream(OutputStream out) {
        throw unsupported();
      }
    };
  }

  DeserializationStream rowsOf(InputStream frames) {
    return super.newInstance().deserializeStream(frames);
  }
}

package io.weft.spark.operators.exchange;

import io.weft.spark.columns.Layout;
import io.weft.spark.operators.exchange.plan.ExchangeFormat;
import io.weft.spark.shuffle.format.ColumnsSerializer;
import org.apache.spark.rdd.RDD;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;

/** An exchange of Arrow batches. It takes rows or columns, and yields an {@link ArrowRowsRdd}. */
record ArrowExchangeFormat() implements ExchangeFormat {
  @Override
  public String nodeName() {
    return "ArrowExchange";
  }

  @Override
  public RDD<InternalRow> input(SparkPlan child, Partitioning partitioning) {
    return child.supportsColumnar() && !child.supportsRowBased()
        ? RowProducers.ofColumns(child, partitioning)
        : RowProducers.ofRows(child, partitioning);
  }

  @Override
  public Partitioning inputPartitioning(Partitioning partitioning) {
    return RowProducers.partitioningOf(partitioning);
  }

  @Override
  public Serializer serializer(StructType schema, SQLMetric dataSize) {
    return new ColumnsSerializer(Layout.stored(schema), dataSize);
  }

  @Override
  public RDD<InternalRow> output(RDD<InternalRow> shuffled, StructType schema) {
    return new ArrowRowsRdd(shuffled, Layout.stored(schema));
  }
}

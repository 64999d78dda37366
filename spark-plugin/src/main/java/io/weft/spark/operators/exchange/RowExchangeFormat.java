package io.weft.spark.operators.exchange;

import io.weft.spark.operators.exchange.plan.ExchangeFormat;
import io.weft.spark.shuffle.format.ExchangeSerializer;
import org.apache.spark.rdd.RDD;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;

/**
 * An exchange of rows, which plans show as Spark's own.
 *
 * @param whyNotArrow empty unless Arrow was wanted
 */
record RowExchangeFormat(String whyNotArrow) implements ExchangeFormat {
  @Override
  public String nodeName() {
    return whyNotArrow.isEmpty() ? "Exchange" : "Exchange (rows, since " + whyNotArrow + ")";
  }

  @Override
  public RDD<InternalRow> input(SparkPlan child, Partitioning partitioning) {
    return RowProducers.ofRows(child, partitioning);
  }

  @Override
  public Partitioning inputPartitioning(Partitioning partitioning) {
    return RowProducers.partitioningOf(partitioning);
  }

  @Override
  public Serializer serializer(StructType schema, SQLMetric dataSize) {
    return new ExchangeSerializer(schema.size(), dataSize);
  }

  @Override
  public RDD<InternalRow> output(RDD<InternalRow> shuffled, StructType schema) {
    return shuffled;
  }
}

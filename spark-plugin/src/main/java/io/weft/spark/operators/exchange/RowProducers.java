package io.weft.spark.operators.exchange;

import io.weft.spark.columns.ColumnarRows;
import io.weft.spark.operators.exchange.plan.PushingStage;
import io.weft.spark.operators.rows.Binding;
import io.weft.spark.shim.Iterators;
import io.weft.spark.shuffle.format.RowProducer;
import io.weft.spark.shuffle.format.RowSink;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.physical.HashPartitioning;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.WholeStageCodegenExec;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Option;

/**
 * Makes an exchange's input: a {@link RowProducer} for each task where Weft can route, and else
 * rows.
 */
final class RowProducers {
  private interface Push<T> extends Serializable {
    void run(scala.collection.Iterator<T> input, RowPartitioner partitioner, RowSink sink);
  }

  private RowProducers() {}

  static RDD<InternalRow> ofColumns(SparkPlan input, Partitioning partitioning) {
    if (!RowPartitioner.knows(partitioning)) {
      return PartitionMap.of(
          input.executeColumnar(), batches -> ColumnarRows.views(batches, TaskContext.get()));
    }
    return producers(input.executeColumnar(), input, partitioning, RowProducers::pushBatches);
  }

  static RDD<InternalRow> ofRows(SparkPlan input, Partitioning partitioning) {
    if (!RowPartitioner.knows(partitioning)) {
      return input.execute();
    }
    Option<Expression> inCode =
        RowPartitioner.hasPlainKeys(partitioning)
            ? Option.apply(RowPartitioner.hashOf(partitioning))
            : Option.empty();
    SparkPlan pushing =
        input instanceof WholeStageCodegenExec stage && !Stages.hasLimit(stage)
            ? new PushingStage(stage, CodegenSink.class.getName(), inCode)
            : input;
    return producers(pushing.execute(), input, partitioning, RowProducers::pushRows);
  }

  /** What Spark must apply to the input: a producer needs only the number of partitions. */
  static Partitioning partitioningOf(Partitioning partitioning) {
    return partitioning instanceof HashPartitioning hash
        ? new HashPartitioning(
            Iterators.list(List.of(RowPartitioner.constant())), hash.numPartitions())
        : partitioning;
  }

  private static <T> RDD<InternalRow> producers(
      RDD<T> data, SparkPlan input, Partitioning partitioning, Push<T> push) {
    Expression hash = Binding.bind(RowPartitioner.hashOf(partitioning), input);
    int partitions = partitioning.numPartitions();
    return PartitionMap.of(
        data,
        items -> {
          RowProducer producer =
              new RowProducer(sink -> push.run(items, new RowPartitioner(hash, partitions), sink));
          return Iterators.toScala(List.of(producer).iterator());
        });
  }

  private static void pushRows(
      scala.collection.Iterator<InternalRow> rows, RowPartitioner partitioner, RowSink sink) {
    while (rows.hasNext()) {
      InternalRow row = rows.next();
      if (row instanceof CodegenSink generated) {
        generated.connect(partitioner, sink);
      } else {
        sink.add(partitioner.partitionOf(row), row);
      }
    }
  }

  private static void pushBatches(
      scala.collection.Iterator<ColumnarBatch> batches, RowPartitioner partitioner, RowSink sink) {
    int[] partitions = new int[0];
    while (batches.hasNext()) {
      ColumnarBatch batch = batches.next();
      if (partitions.length < batch.numRows()) {
        partitions = new int[batch.numRows()];
      }
      for (int row = 0; row < batch.numRows(); row++) {
        partitions[row] = partitioner.partitionOf(batch.getRow(row));
      }
      sink.add(partitions, batch);
    }
  }
}

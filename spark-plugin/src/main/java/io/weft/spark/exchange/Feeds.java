package io.weft.spark.exchange;

import io.weft.spark.batches.Iterators;
import io.weft.spark.exchange.plan.PushingStage;
import io.weft.spark.shuffle.format.Feed;
import io.weft.spark.shuffle.format.RowSink;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BindReferences;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.physical.HashPartitioning;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.WholeStageCodegenExec;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Option;

/** Makes an exchange's input: a {@link Feed} for each task where Weft can route, and else rows. */
final class Feeds {
  private interface Push<T> extends Serializable {
    void run(scala.collection.Iterator<T> input, Router router, RowSink sink);
  }

  private Feeds() {}

  static RDD<InternalRow> ofColumns(SparkPlan input, Partitioning partitioning) {
    if (!Router.knows(partitioning)) {
      return PartitionMap.of(
          input.executeColumnar(), batches -> new BatchRows(batches, null, TaskContext.get()));
    }
    return feeds(input.executeColumnar(), input, partitioning, Feeds::pushBatches);
  }

  static RDD<InternalRow> ofRows(SparkPlan input, Partitioning partitioning) {
    if (!Router.knows(partitioning)) {
      return input.execute();
    }
    Option<Expression> inCode =
        Router.hasPlainKeys(partitioning)
            ? Option.apply(Router.hashOf(partitioning))
            : Option.empty();
    SparkPlan pushing =
        input instanceof WholeStageCodegenExec stage && !Stages.hasLimit(stage)
            ? new PushingStage(stage, Outlet.class.getName(), inCode)
            : input;
    return feeds(pushing.execute(), input, partitioning, Feeds::pushRows);
  }

  /** What Spark must apply to the input: a feed needs only the number of partitions. */
  static Partitioning partitioningOf(Partitioning partitioning) {
    return partitioning instanceof HashPartitioning hash
        ? new HashPartitioning(Iterators.list(List.of(Router.constant())), hash.numPartitions())
        : partitioning;
  }

  private static <T> RDD<InternalRow> feeds(
      RDD<T> data, SparkPlan input, Partitioning partitioning, Push<T> push) {
    Expression hash =
        BindReferences.bindReference(
            Router.hashOf(partitioning),
            org.apache.spark.sql.catalyst.expressions.package$.MODULE$.AttributeSeq(input.output()),
            /* allowFailures= */ false);
    int partitions = partitioning.numPartitions();
    return PartitionMap.of(
        data,
        items -> {
          Feed feed = new Feed(sink -> push.run(items, new Router(hash, partitions), sink));
          return Iterators.toScala(List.of(feed).iterator());
        });
  }

  private static void pushRows(
      scala.collection.Iterator<InternalRow> rows, Router router, RowSink sink) {
    while (rows.hasNext()) {
      InternalRow row = rows.next();
      if (row instanceof Outlet outlet) {
        outlet.connect(router, sink);
      } else {
        sink.add(router.partitionOf(row), row);
      }
    }
  }

  private static void pushBatches(
      scala.collection.Iterator<ColumnarBatch> batches, Router router, RowSink sink) {
    int[] partitions = new int[0];
    while (batches.hasNext()) {
      ColumnarBatch batch = batches.next();
      if (partitions.length < batch.numRows()) {
        partitions = new int[batch.numRows()];
      }
      for (int row = 0; row < batch.numRows(); row++) {
        partitions[row] = router.partitionOf(batch.getRow(row));
      }
      sink.add(partitions, batch);
    }
  }
}

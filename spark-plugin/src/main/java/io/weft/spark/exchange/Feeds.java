package io.weft.spark.exchange;

import io.weft.spark.batches.Iterators;
import io.weft.spark.exchange.plan.PushingStage;
import io.weft.spark.shuffle.format.Feed;
import io.weft.spark.shuffle.format.RowSink;
import java.util.List;
import java.util.function.ToIntFunction;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.physical.HashPartitioning;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.WholeStageCodegenExec;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Makes an exchange's input: a {@link Feed} for each task where Weft can route, and else rows. */
final class Feeds {
  private Feeds() {}

  static RDD<InternalRow> ofColumns(SparkPlan input, Partitioning partitioning) {
    if (!Router.knows(partitioning)) {
      return PartitionMap.of(
          input.executeColumnar(), batches -> new BatchRows(batches, null, TaskContext.get()));
    }
    Router router = Router.of(partitioning, input);
    return PartitionMap.of(
        input.executeColumnar(),
        batches -> single(new Feed(sink -> pushBatches(batches, router, sink))));
  }

  static RDD<InternalRow> ofRows(SparkPlan input, Partitioning partitioning) {
    if (!Router.knows(partitioning)) {
      return input.execute();
    }
    Router router = Router.of(partitioning, input);
    SparkPlan pushing =
        input instanceof WholeStageCodegenExec stage
            ? new PushingStage(stage, Outlet.class.getName())
            : input;
    return PartitionMap.of(
        pushing.execute(), rows -> single(new Feed(sink -> pushRows(rows, router, sink))));
  }

  /** What Spark must apply to the input: a feed needs only the partition count. */
  static Partitioning partitioningOf(Partitioning partitioning) {
    return partitioning instanceof HashPartitioning hash
        ? new HashPartitioning(
            Iterators.<Expression>list(List.of(Router.ZERO)), hash.numPartitions())
        : partitioning;
  }

  private static scala.collection.Iterator<InternalRow> single(Feed feed) {
    return Iterators.toScala(List.of(feed).iterator());
  }

  private static void pushRows(
      scala.collection.Iterator<InternalRow> rows, Router router, RowSink sink) {
    ToIntFunction<InternalRow> route = router.start();
    while (rows.hasNext()) {
      InternalRow row = rows.next();
      if (row instanceof Outlet outlet) {
        outlet.connect(route, sink);
      } else {
        sink.add(route.applyAsInt(row), row);
      }
    }
  }

  private static void pushBatches(
      scala.collection.Iterator<ColumnarBatch> batches, Router router, RowSink sink) {
    ToIntFunction<InternalRow> route = router.start();
    int[] partitions = new int[0];
    while (batches.hasNext()) {
      ColumnarBatch batch = batches.next();
      if (partitions.length < batch.numRows()) {
        partitions = new int[batch.numRows()];
      }
      for (int row = 0; row < batch.numRows(); row++) {
        partitions[row] = route.applyAsInt(batch.getRow(row));
      }
      sink.add(partitions, batch);
    }
  }
}

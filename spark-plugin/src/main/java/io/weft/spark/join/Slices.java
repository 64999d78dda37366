package io.weft.spark.join;

import io.weft.spark.batches.Iterators;
import io.weft.spark.exchange.plan.WeftExchange;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.spark.rdd.CoalescedRDD;
import org.apache.spark.rdd.PartitionCoalescer;
import org.apache.spark.rdd.PartitionGroup;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.CoalescedPartitionSpec;
import org.apache.spark.sql.execution.InputAdapter;
import org.apache.spark.sql.execution.ShufflePartitionSpec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AQEShuffleReadExec;
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec;
import scala.Option;

/**
 * Undoes AQE's coalescing within each task, so that it joins a few of the shuffles' partitions at a
 * time, with tables that fit the cache.
 */
final class Slices implements PartitionCoalescer, Serializable {
  private static final long serialVersionUID = 1L;

  private static final int TABLE_BYTES = 1 << 20;

  /** Each slice looks into every map output, which must be worth it. */
  private static final int LEAST_BYTES_PER_MAP = 16 << 10;

  private final transient List<ShufflePartitionSpec> specs = new ArrayList<>();

  /** For each task, how many slices come before the next task's. */
  private final transient List<Integer> ends = new ArrayList<>();

  private Slices(List<ShufflePartitionSpec> tasks, int partitionsPerSlice) {
    for (ShufflePartitionSpec task : tasks) {
      if (task instanceof CoalescedPartitionSpec range) {
        for (int start = range.startReducerIndex();
            start < range.endReducerIndex();
            start += partitionsPerSlice) {
          specs.add(
              new CoalescedPartitionSpec(
                  start,
                  Math.min(start + partitionsPerSlice, range.endReducerIndex()),
                  Option.empty()));
        }
      }
      ends.add(specs.size());
    }
  }

  /** Empty unless both sides read the same ranges of Weft's exchanges, and those are too large. */
  static Optional<Slices> of(SparkPlan probe, SparkPlan build) {
    if (!(unwrap(probe) instanceof AQEShuffleReadExec probeRead
        && unwrap(build) instanceof AQEShuffleReadExec buildRead
        && isSliceable(probeRead)
        && isSliceable(buildRead))) {
      return Optional.empty();
    }
    int maps =
        Math.max(
            stageOf(probeRead).shuffle().numMappers(), stageOf(buildRead).shuffle().numMappers());
    double wanted = Math.max(TABLE_BYTES, (double) maps * LEAST_BYTES_PER_MAP);
    int partitions =
        (int)
            Math.min(
                Math.ceil(wanted / TableSize.perPartition(buildRead)),
                stageOf(buildRead).shuffle().numPartitions());
    Slices slices = new Slices(Iterators.javaList(buildRead.partitionSpecs()), partitions);
    Slices ofProbe = new Slices(Iterators.javaList(probeRead.partitionSpecs()), partitions);
    return Optional.of(slices)
        .filter(
            any ->
                slices.specs.equals(ofProbe.specs)
                    && slices.ends.equals(ofProbe.ends)
                    && slices.specs.size() > slices.ends.size());
  }

  /** One of those sides, with a partition for each slice. */
  @SuppressWarnings("unchecked")
  RDD<InternalRow> read(SparkPlan side) {
    // That reports the tasks' partitions to the UI.
    side.execute();
    return (RDD<InternalRow>)
        stageOf((AQEShuffleReadExec) unwrap(side))
            .shuffle()
            .getShuffleRDD(specs.toArray(ShufflePartitionSpec[]::new));
  }

  RDD<InternalRow> intoTasks(RDD<InternalRow> slices) {
    return new CoalescedRDD<>(slices, ends.size(), Option.apply(this), slices.elementClassTag());
  }

  @Override
  public PartitionGroup[] coalesce(int count, RDD<?> slices) {
    PartitionGroup[] tasks = new PartitionGroup[count];
    for (int task = 0, slice = 0; task < count; task++) {
      tasks[task] = new PartitionGroup(Option.empty());
      while (slice < ends.get(task)) {
        tasks[task].partitions().$plus$eq(slices.partitions()[slice++]);
      }
    }
    return tasks;
  }

  private static boolean isSliceable(AQEShuffleReadExec read) {
    return read.child() instanceof ShuffleQueryStageExec stage
        && stage.shuffle() instanceof WeftExchange
        && read.partitionSpecs().forall(CoalescedPartitionSpec.class::isInstance);
  }

  private static ShuffleQueryStageExec stageOf(AQEShuffleReadExec read) {
    return (ShuffleQueryStageExec) read.child();
  }

  private static SparkPlan unwrap(SparkPlan side) {
    return side instanceof InputAdapter adapter ? adapter.child() : side;
  }
}

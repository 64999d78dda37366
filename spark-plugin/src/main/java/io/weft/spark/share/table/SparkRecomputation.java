package io.weft.spark.share.table;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.util.Utils;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** Recomputes tables through Spark's scheduler and block manager. */
public final class SparkRecomputation implements TableMaster.Recomputation {
  /** Well within what Spark's RPC carries. */
  private static final int LONGEST_LINEAGE = 16 << 20;

  private final SparkContext spark;
  private final RepairPriority priority;

  public SparkRecomputation(SparkContext spark) {
    this.spark = spark;
    this.priority = new RepairPriority(spark);
  }

  @Override
  public Optional<byte[]> lineage(TableMaster.Table table, int partition) {
    RDD<byte[]> blocks = table.blocks();
    if (needsScheduler(blocks)) {
      return Optional.empty();
    }
    Object lineage = new Tuple2<>(blocks, blocks.partitions()[partition]);
    ByteBuffer bytes =
        spark
            .env()
            .closureSerializer()
            .newInstance()
            .serialize(lineage, scala.reflect.ClassTag$.MODULE$.AnyRef());
    return Optional.of(JavaUtils.bufferToArray(bytes))
        .filter(array -> array.length <= LONGEST_LINEAGE);
  }

  @Override
  public Future<Void> repair(TableMaster.Table table) {
    try {
      return table
          .settings()
          .forJobs(spark, () -> table.blocks().toJavaRDD().foreachPartitionAsync(block -> {}));
    } catch (Exception e) {
      return CompletableFuture.failedFuture(e);
    }
  }

  @Override
  public void hurry(Future<Void> repair, TableMaster.@Nullable Waiter waiter) {
    if (repair instanceof JavaFutureAction<Void> jobs) {
      var tracker = JavaSparkContext.fromSparkContext(spark).statusTracker();
      Set<Integer> stages =
          jobs.jobIds().stream()
              .map(tracker::getJobInfo)
              .filter(Objects::nonNull)
              .flatMapToInt(job -> Arrays.stream(job.stageIds()))
              .boxed()
              .collect(Collectors.toSet());
      priority.hurry(stages, Optional.ofNullable(waiter));
    }
  }

  /** Spark may not have struck the executor from its list of blocks yet. */
  @Override
  public boolean needsRepair(TableMaster.Table table, SparkListenerExecutorRemoved event) {
    RDD<byte[]> blocks = table.blocks();
    boolean wasIdle =
        Utils.isDynamicAllocationEnabled(spark.conf())
            && event.reason().contains("killed by driver");
    if (wasIdle || spark.isStopped() || !needsScheduler(blocks)) {
      return false;
    }
    BlockId[] ids =
        IntStream.range(0, blocks.getNumPartitions())
            .mapToObj(partition -> new RDDBlockId(blocks.id(), partition))
            .toArray(BlockId[]::new);
    return spark
        .env()
        .blockManager()
        .master()
        .getLocations(ids)
        .exists(
            holders -> holders.forall(holder -> holder.executorId().equals(event.executorId())));
  }

  @Override
  public void unpersist(TableMaster.Table table) {
    table.blocks().unpersist(/* blocking= */ false);
  }

  /** A fetch failure in a task whose own stage has no such shuffle would break the scheduler. */
  private static boolean needsScheduler(RDD<?> last) {
    Set<Integer> seen = new HashSet<>();
    Deque<RDD<?>> pending = new ArrayDeque<>(List.of(last));
    while (!pending.isEmpty()) {
      for (var each = pending.pop().dependencies().iterator(); each.hasNext(); ) {
        Dependency<?> dependency = each.next();
        if (dependency instanceof ShuffleDependency<?, ?, ?>) {
          return true;
        }
        if (seen.add(dependency.rdd().id())) {
          pending.push(dependency.rdd());
        }
      }
    }
    return last.isBarrier();
  }
}

package io.weft.spark.table;

import io.weft.fabric.rank.Wire;
import io.weft.spark.net.DriverRpc;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.util.Utils;
import scala.Tuple2;

/** The driver's list of shared tables. It tells tasks what to do about a partition that is lost. */
public final class TableMaster extends SparkListener {
  /**
   * A live table.
   *
   * @param blocks the cached RDD
   */
  public record Table(
      SparkSession session,
      SqlSettings settings,
      RDD<byte[]> blocks,
      List<PartitionSummary> partitions,
      String origin,
      long sharedAtMillis) {
    public long sizeInBytes() {
      return partitions.stream().mapToLong(PartitionSummary::sizeInBytes).sum();
    }
  }

  /**
   * A task that holds a core while it waits for a partition.
   *
   * @param isCertain false if it is only some task of the reader's executor
   */
  public record Waiter(long taskAttemptId, boolean isCertain) {}

  /** The driver's word on a partition. The ordinals are sent. */
  public enum Status {
    RELEASED,
    /** Its block should be there. Its summary follows. */
    READ,
    /** The RDD and the partition follow, serialized as for a task. */
    COMPUTE,
    /** A job is recomputing it. */
    WAIT,

    /** That job failed; the cause follows, in UTF-8. */
    FAILED
  }

  /** The driver's advice, and what follows it. */
  public record Answer(Status advice, ByteBuffer detail) {}

  /** Well within what Spark's RPC carries. */
  private static final int LONGEST_LINEAGE = 16 << 20;

  private final SparkContext spark;
  private final RepairPriority priority;
  private final long application = new SecureRandom().nextLong();
  private final Map<TableId, Table> tables = new ConcurrentHashMap<>();
  private final Map<TableId, JavaFutureAction<Void>> repairs = new HashMap<>();

  public TableMaster(SparkContext spark) {
    this.spark = spark;
    this.priority = new RepairPriority(spark);
  }

  /** A task's side. Unless {@code missing}, it only asks for the summary. */
  @SuppressWarnings("EnumOrdinal") // both sides run the same jar
  public static Answer ask(
      DriverRpc driver,
      TableId id,
      int partition,
      boolean missing,
      boolean canCompute,
      Optional<Waiter> waiter) {
    byte[] request =
        Wire.encode(
            out -> {
              out.writeLong(id.application());
              out.writeInt(id.rddId());
              out.writeInt(partition);
              out.writeBoolean(missing);
              out.writeBoolean(canCompute);
              out.writeBoolean(waiter.isPresent());
              if (waiter.isPresent()) {
                out.writeLong(waiter.get().taskAttemptId());
                out.writeBoolean(waiter.get().isCertain());
              }
            });
    ByteBuffer reply = ByteBuffer.wrap(driver.ask(DriverRpc.Desk.TABLES, request));
    return new Answer(Status.values()[reply.get()], reply.slice());
  }

  /** The driver's side. */
  @SuppressWarnings("EnumOrdinal") // both sides run the same jar
  public byte[] answer(byte[] request) {
    Answer answer =
        Wire.decode(
            request,
            in ->
                advise(
                    new TableId(in.readLong(), in.readInt()),
                    in.readInt(),
                    in.readBoolean(),
                    in.readBoolean(),
                    in.readBoolean()
                        ? Optional.of(new Waiter(in.readLong(), in.readBoolean()))
                        : Optional.empty()));
    return ByteBuffer.allocate(1 + answer.detail().remaining())
        .put((byte) answer.advice().ordinal())
        .put(answer.detail())
        .array();
  }

  public TableId add(Table table) {
    TableId id = new TableId(application, table.blocks().id());
    tables.put(id, table);
    return id;
  }

  public Map<TableId, Table> all() {
    return Map.copyOf(tables);
  }

  public Table get(TableId id) {
    Table table = tables.get(id);
    if (table == null) {
      throw id.released();
    }
    return table;
  }

  public synchronized void release(TableId id) {
    Table table = tables.remove(id);
    JavaFutureAction<Void> repair = repairs.remove(id);
    if (repair != null) {
      repair.cancel(true);
    }
    if (table != null) {
      table.blocks().unpersist(/* blocking= */ false);
    }
  }

  /** Starts early, so that the repair is ahead of later jobs in Spark's queue. */
  @Override
  @SuppressWarnings("FutureReturnValueIgnored") // a reader that needs it starts it again
  public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    boolean wasIdle =
        Utils.isDynamicAllocationEnabled(spark.conf())
            && event.reason().contains("killed by driver");
    if (!wasIdle && !spark.isStopped()) {
      tables.forEach(
          (id, table) -> {
            if (needsScheduler(table.blocks())
                && hasLostBlocks(table.blocks(), event.executorId())) {
              repair(id, table);
            }
          });
    }
  }

  private Answer advise(
      TableId id, int partition, boolean missing, boolean canCompute, Optional<Waiter> waiter) {
    ByteBuffer nothing = ByteBuffer.allocate(0);
    Table table = tables.get(id);
    if (table == null) {
      return new Answer(Status.RELEASED, nothing);
    }
    if (!missing) {
      return new Answer(
          Status.READ,
          partition < table.partitions().size()
              ? table.partitions().get(partition).toBuffer()
              : nothing);
    }
    RDD<byte[]> blocks = table.blocks();
    if (canCompute && !needsScheduler(blocks)) {
      Object lineage = new Tuple2<>(blocks, blocks.partitions()[partition]);
      ByteBuffer bytes =
          spark
              .env()
              .closureSerializer()
              .newInstance()
              .serialize(lineage, scala.reflect.ClassTag$.MODULE$.AnyRef());
      if (bytes.remaining() <= LONGEST_LINEAGE) {
        return new Answer(Status.COMPUTE, bytes);
      }
    }
    Optional<String> failure = takeFailure(id);
    if (failure.isPresent()) {
      return new Answer(Status.FAILED, StandardCharsets.UTF_8.encode(failure.get()));
    }
    priority.hurry(stagesOf(repair(id, table)), waiter);
    return new Answer(Status.WAIT, nothing);
  }

  /** Visits every partition, which computes those that are not cached. */
  private synchronized JavaFutureAction<Void> repair(TableId id, Table table) {
    JavaFutureAction<Void> job = repairs.get(id);
    if (job == null || job.isDone()) {
      job =
          table
              .settings()
              .forJobs(spark, () -> table.blocks().toJavaRDD().foreachPartitionAsync(block -> {}));
      if (tables.containsKey(id)) {
        repairs.put(id, job);
      }
    }
    return job;
  }

  /** Each failed repair is told once, so that a later reader tries again. */
  private synchronized Optional<String> takeFailure(TableId id) {
    JavaFutureAction<Void> job = repairs.get(id);
    if (job == null || !job.isDone()) {
      return Optional.empty();
    }
    repairs.remove(id);
    try {
      job.get();
      return Optional.empty();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return Optional.empty();
    } catch (ExecutionException | CancellationException e) {
      return Optional.of(String.valueOf(Objects.requireNonNullElse(e.getCause(), e).getMessage()));
    }
  }

  private Set<Integer> stagesOf(JavaFutureAction<Void> repair) {
    var tracker = JavaSparkContext.fromSparkContext(spark).statusTracker();
    return repair.jobIds().stream()
        .map(tracker::getJobInfo)
        .filter(Objects::nonNull)
        .flatMapToInt(job -> Arrays.stream(job.stageIds()))
        .boxed()
        .collect(Collectors.toSet());
  }

  /** Spark may not have struck the executor from its list of blocks yet. */
  private boolean hasLostBlocks(RDD<byte[]> blocks, String lostExecutor) {
    BlockId[] ids =
        IntStream.range(0, blocks.getNumPartitions())
            .mapToObj(partition -> new RDDBlockId(blocks.id(), partition))
            .toArray(BlockId[]::new);
    return spark
        .env()
        .blockManager()
        .master()
        .getLocations(ids)
        .exists(holders -> holders.forall(holder -> holder.executorId().equals(lostExecutor)));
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

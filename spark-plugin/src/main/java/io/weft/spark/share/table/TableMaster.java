package io.weft.spark.share.table;

import io.weft.spark.net.DriverRpc;
import java.io.Serializable;
import java.security.SecureRandom;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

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

  /** What Spark does for a table. All but {@link #unpersist} may be slow. */
  public interface Recomputation {
    /** The RDD and the partition, serialized as for a task; empty if a task cannot compute it. */
    Optional<byte[]> lineage(Table table, int partition);

    /** Starts a job that computes the partitions that are not cached. */
    Future<Void> repair(Table table);

    void hurry(Future<Void> repair, @Nullable Waiter waiter);

    boolean needsRepair(Table table, SparkListenerExecutorRemoved event);

    void unpersist(Table table);
  }

  /**
   * A task that holds a core while it waits for a partition.
   *
   * @param isCertain false if it is only some task of the reader's executor
   */
  public record Waiter(long taskAttemptId, boolean isCertain) implements Serializable {}

  record Summarize(TableId table, int partition) implements DriverRpc.Request<Reply> {}

  record Missing(TableId table, int partition, boolean canCompute, @Nullable Waiter waiter)
      implements DriverRpc.Request<Reply> {}

  enum Status {
    RELEASED,
    /** With the partition's summary. */
    READ,
    /** With its lineage. */
    COMPUTE,
    WAIT,
    /** With why the repair failed. */
    FAILED
  }

  record Reply(Status status, Serializable detail) implements Serializable {
    Reply(Status status) {
      this(status, "");
    }
  }

  private static final class Entry {
    final Table table;
    final Map<Integer, CompletableFuture<Optional<byte[]>>> lineages = new ConcurrentHashMap<>();
    final AtomicReference<@Nullable Future<Void>> repair = new AtomicReference<>();

    Entry(Table table) {
      this.table = table;
    }
  }

  private final Recomputation spark;
  private final Executor background;
  private final long application = new SecureRandom().nextLong();
  private final Map<TableId, Entry> entries = new ConcurrentHashMap<>();

  /** {@code background} runs one thing at a time. */
  public TableMaster(Recomputation spark, Executor background, DriverRpc.Handlers handlers) {
    this.spark = spark;
    this.background = background;
    handlers.register(Summarize.class, this::summarize);
    handlers.register(Missing.class, this::advise);
  }

  TableId add(int rddId, Table table) {
    TableId id = new TableId(application, rddId);
    entries.put(id, new Entry(table));
    return id;
  }

  public Map<TableId, Table> all() {
    return entries.entrySet().stream()
        .collect(Collectors.toMap(Map.Entry::getKey, entry -> entry.getValue().table));
  }

  public Table get(TableId id) {
    return Optional.ofNullable(entries.get(id)).orElseThrow(id::released).table;
  }

  public void release(TableId id) {
    Entry entry = entries.remove(id);
    if (entry != null) {
      spark.unpersist(entry.table);
      background.execute(
          () -> Optional.ofNullable(entry.repair.get()).ifPresent(job -> job.cancel(true)));
    }
  }

  /** Starts early, so that the repair is ahead of later jobs in Spark's queue. */
  @Override
  public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    entries.forEach(
        (id, entry) -> {
          if (spark.needsRepair(entry.table, event)) {
            background.execute(() -> repair(id, null));
          }
        });
  }

  private Reply summarize(Summarize request) {
    Entry entry = entries.get(request.table());
    if (entry == null) {
      return new Reply(Status.RELEASED);
    }
    List<PartitionSummary> all = entry.table.partitions();
    return new Reply(
        Status.READ, all.isEmpty() ? PartitionSummary.EMPTY : all.get(request.partition()));
  }

  private Reply advise(Missing request) {
    Entry entry = entries.get(request.table());
    if (entry == null) {
      return new Reply(Status.RELEASED);
    }
    if (request.canCompute()) {
      // One that is empty stays, so that it is not made again for each poll.
      var lineage =
          entry.lineages.computeIfAbsent(
              request.partition(),
              partition ->
                  CompletableFuture.supplyAsync(
                          () -> spark.lineage(entry.table, partition), background)
                      .exceptionally(failure -> Optional.empty()));
      if (!lineage.isDone()) {
        return new Reply(Status.WAIT);
      }
      if (lineage.join().isPresent()) {
        entry.lineages.remove(request.partition());
        return new Reply(Status.COMPUTE, lineage.join().get());
      }
    }
    Optional<String> failure = takeFailure(entry);
    if (failure.isPresent()) {
      return new Reply(Status.FAILED, failure.get());
    }
    background.execute(() -> repair(request.table(), request.waiter()));
    return new Reply(Status.WAIT);
  }

  private void repair(TableId id, @Nullable Waiter waiter) {
    Entry entry = entries.get(id);
    if (entry != null) {
      Future<Void> job = entry.repair.get();
      if (job == null || (job.isDone() && failureOf(job).isEmpty())) {
        job = spark.repair(entry.table);
        entry.repair.set(job);
      }
      spark.hurry(job, waiter);
    }
  }

  /** Each failed repair is told once, so that a later reader tries again. */
  private static Optional<String> takeFailure(Entry entry) {
    Future<Void> job = entry.repair.get();
    return job == null || !job.isDone()
        ? Optional.empty()
        : failureOf(job).filter(cause -> entry.repair.compareAndSet(job, null));
  }

  private static Optional<String> failureOf(Future<Void> ended) {
    try {
      ended.get();
      return Optional.empty();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return Optional.empty();
    } catch (ExecutionException | CancellationException e) {
      return Optional.of(String.valueOf(Objects.requireNonNullElse(e.getCause(), e).getMessage()));
    }
  }
}

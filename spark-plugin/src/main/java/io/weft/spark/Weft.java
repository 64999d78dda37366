package io.weft.spark;

import static java.util.Objects.requireNonNull;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.format.EncodedBatch;
import io.weft.arrow.format.UnloadedBatch;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.Device;
import io.weft.fabric.Team;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.share.batches.BatchExchange;
import io.weft.spark.share.batches.DeviceExchange;
import io.weft.spark.share.table.TableSlice;
import io.weft.spark.share.table.Tables;
import io.weft.spark.share.task.BarrierStages;
import io.weft.spark.share.values.LocalValues;
import io.weft.spark.share.values.SharedValueMaster;
import java.time.Duration;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.FlatMapFunction2;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import scala.Tuple2;

/**
 * Where jobs start. Every method needs the plugin to be running in the calling process, and throws
 * {@link IllegalStateException} otherwise.
 *
 * <pre>{@code
 * SharedBatch shared = Weft.share(root);
 * rdd.map(key -> {
 *   try (VectorSchemaRoot view = shared.open()) {
 *     return lookUp(view, key);
 *   }
 * });
 * }</pre>
 */
public final class Weft {
  private Weft() {}

  /**
   * Arrow memory that lies in this process's heap, on the driver or in any task. When the heap is
   * full, finished shuffles and idle shared batches move to disk; after that, allocating throws
   * Arrow's {@code OutOfMemoryException}.
   *
   * <p>The process has one such allocator, so closing it does nothing: make a child for a limit or
   * a leak check. The caller closes its buffers, which may outlive the task.
   */
  public static BufferAllocator allocator() {
    return Batches.current().allocator();
  }

  /**
   * Shares a batch with the whole application, until {@link SharedBatch#release}. It is also
   * released if Spark drops the calling task's result, as when the attempt or its job fails.
   *
   * <p>This takes the root's buffers and leaves it empty, for the caller to refill or close. They
   * stay in place if they came from {@link #allocator} and nothing else refers to them, and are
   * otherwise copied once. If this throws, the root is unchanged.
   *
   * @throws IllegalArgumentException if a column's length is not the root's row count, or it is
   *     dictionary-encoded and the root does not {@link #withDictionaries carry} its dictionary
   * @throws org.apache.arrow.memory.OutOfMemoryException if the heap has no room for the copy
   */
  public static SharedBatch share(VectorSchemaRoot root) {
    return share(root, dictionaries(root));
  }

  /**
   * As {@link #share(VectorSchemaRoot)}, with copies of the dictionaries that the columns use. The
   * provider's own stay the caller's.
   */
  public static SharedBatch share(VectorSchemaRoot root, DictionaryProvider dictionaries) {
    Batches batches = Batches.current();
    BatchId id = shareListed(root, dictionaries);
    Supplier<SharedBatch> handle = () -> SharedBatch.fromBytes(id.toBytes());
    return TaskContext.get() == null
        ? handle.get()
        : batches.handleCounts().count(id.object(), handle);
  }

  /**
   * On the driver: as {@link #share(VectorSchemaRoot)}, and then releases the value that was last
   * shared under this name. If this throws, that one stays.
   */
  public static SharedBatch share(String name, VectorSchemaRoot root) {
    SharedValueMaster values = SharedValueMaster.get();
    SharedValueMaster.checkName(name);
    BatchId id = shareListed(root, dictionaries(root));
    values.name(name, id);
    return SharedBatch.fromBytes(id.toBytes());
  }

  /**
   * On the driver: computes a DataFrame now, and keeps each partition as Arrow batches where it was
   * computed, until {@link SharedTable#release}.
   */
  public static SharedTable share(Dataset<?> dataFrame) {
    return new SharedTable(Tables.share(dataFrame, LocalValues.callSite()));
  }

  /**
   * As {@link #share(Dataset)}, and then releases the value that was last shared under this name.
   * If this throws, that one stays.
   */
  public static SharedTable share(String name, Dataset<?> dataFrame) {
    SharedValueMaster values = SharedValueMaster.get();
    SharedValueMaster.checkName(name);
    TableSlice table = Tables.share(dataFrame, LocalValues.callSite());
    values.name(name, table.table());
    return new SharedTable(table);
  }

  /**
   * On the driver: everything that jobs have shared and not released, in any process, oldest first.
   */
  public static List<SharedValue> sharedValues() {
    return SharedValueMaster.get().list().stream().map(SharedValue::new).toList();
  }

  /** On the driver: releases all of the {@link #sharedValues}. Views that are open stay valid. */
  public static void releaseAll() {
    SharedValueMaster.get().releaseAll();
  }

  /**
   * The same root, carrying the dictionaries that its columns use, for an {@link #exchange}, a
   * broadcast, a share or Kryo. Closing the result closes {@code root}; the provider's vectors stay
   * the caller's.
   */
  public static VectorSchemaRoot withDictionaries(
      VectorSchemaRoot root, DictionaryProvider dictionaries) {
    return new EncodedBatch(root, requireNonNull(dictionaries));
  }

  /**
   * The dictionaries that a root carries. Every root that comes from Weft carries those of its
   * columns, which are valid for as long as it is and need no closing.
   */
  public static DictionaryProvider dictionaries(VectorSchemaRoot root) {
    return UnloadedBatch.dictionariesOf(root);
  }

  /**
   * An all-to-all exchange: moves each batch to the partition that its key names. It is a Spark
   * shuffle, so it is lazy, spills, and recovers from failures as any other does.
   *
   * <p>Each batch is <em>closed</em> once it is written, so emit a fresh or refilled root each
   * time, and do not cache the input. One with encoded columns must {@link #withDictionaries carry
   * their dictionaries}. A batch that arrives is valid until its iterator's next {@code next()},
   * and needs no closing; to keep it, transfer its vectors or share it.
   *
   * @param partitions how many the result has; a key outside them fails the job
   */
  public static JavaRDD<VectorSchemaRoot> exchange(
      JavaPairRDD<Integer, VectorSchemaRoot> batches, int partitions) {
    return exchange(batches.rdd(), partitions).toJavaRDD();
  }

  /**
   * {@link #exchange(JavaPairRDD, int)} for Scala.
   *
   * @param <K> {@code Int}
   */
  public static <K> RDD<VectorSchemaRoot> exchange(
      RDD<Tuple2<K, VectorSchemaRoot>> batches, int partitions) {
    WeftRuntime.require();
    return BatchExchange.of(batches, partitions);
  }

  /**
   * {@link #exchange(JavaPairRDD, int)} for batches on the GPU. They stay on their map task's
   * device until the shuffle is removed, and go from there device to device. Those that would take
   * more than half of its heap go through the host. Kernels must not write to a batch that arrives.
   */
  public static JavaRDD<DeviceBatch> exchangeOnDevice(
      JavaPairRDD<Integer, DeviceBatch> batches, int partitions) {
    return exchangeOnDevice(batches.rdd(), partitions).toJavaRDD();
  }

  /**
   * {@link #exchangeOnDevice(JavaPairRDD, int)} for Scala.
   *
   * @param <K> {@code Int}
   */
  public static <K> RDD<DeviceBatch> exchangeOnDevice(
      RDD<Tuple2<K, DeviceBatch>> batches, int partitions) {
    WeftRuntime.require();
    return DeviceExchange.of(batches, partitions);
  }

  /**
   * The GPU that Spark gave the calling task, or else this process's first. The first call makes
   * its context. Empty unless the {@code cuda} or {@code hip} transport works here.
   */
  public static Optional<Device> device() {
    return WeftRuntime.require().fabric().gpu().map(Device.class::cast);
  }

  /** As {@link #team(Duration)}, with the time-out {@code spark.weft.team.timeout}. */
  public static Team team() {
    return team(WeftRuntime.require().teamTimeout());
  }

  /**
   * In a barrier stage: waits until all of its tasks have called this, and returns their team. Each
   * call makes another, independent team. The caller closes it, or else the end of the task does.
   *
   * @param timeout for this and every later wait on another member
   * @throws io.weft.fabric.TeamException if a task does not come in time
   */
  public static Team team(Duration timeout) {
    return WeftRuntime.require().joinTeam(timeout);
  }

  /**
   * A barrier stage whose tasks form a team, for Java, which has no {@code rdd.barrier()}. Each
   * task gets its {@link #team()} and its partition of {@code input}; the team is closed when it
   * ends. The application needs a free core for every partition at once.
   */
  public static <T, R> JavaRDD<R> mapInTeam(
      JavaRDD<T> input, FlatMapFunction2<Team, Iterator<T>, R> member) {
    WeftRuntime.require();
    return BarrierStages.mapPartitions(input, partition -> member.call(team(), partition));
  }

  /**
   * Runs {@link #mapInTeam} with {@code size} members and no input, and returns their results by
   * rank.
   */
  public static <R> List<R> runTeam(JavaSparkContext spark, int size, Function<Team, R> member) {
    if (size < 1) {
      throw new IllegalArgumentException("a team needs at least 1 member, not " + size);
    }
    JavaRDD<Integer> seats = spark.parallelize(Collections.nCopies(size, 0), size);
    return Weft.<Integer, R>mapInTeam(
            seats,
            (team, unused) -> {
              try (team) {
                return Collections.singleton(member.call(team)).iterator();
              }
            })
        .collect();
  }

  private static BatchId shareListed(VectorSchemaRoot root, DictionaryProvider dictionaries) {
    BatchId id = Batches.current().share(root, requireNonNull(dictionaries));
    WeftRuntime.current().ifPresent(runtime -> runtime.values().add(id));
    return id;
  }
}

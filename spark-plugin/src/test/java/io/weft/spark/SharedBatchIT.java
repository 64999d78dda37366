package io.weft.spark;

import static io.weft.spark.testing.Idling.awaitIdling;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.arrow.BatchUnavailableException;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.testing.Footprint;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Traffic;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.util.ArrowUtils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Batches between the driver and two executors: mapped under Java's serializer, fetched under Kryo.
 */
@ParameterizedClass
@ValueSource(booleans = {false, true})
@Timeout(300)
class SharedBatchIT {
  private static final int MILLION = 1_000_000;
  private static Cluster cluster;

  @Parameter boolean mapped;

  @BeforeParameterizedClassInvocation
  static void start(boolean mapped) {
    cluster =
        mapped
            ? Cluster.weft("spark.weft.heap.size=64m")
            : Cluster.weft(
                "spark.weft.heap.size=64m",
                "spark.weft.transports=spark",
                "spark.serializer=org.apache.spark.serializer.KryoSerializer",
                "spark.kryo.registrationRequired=true",
                "spark.kryo.registrator=io.weft.spark.WeftKryoRegistrator");
  }

  @AfterParameterizedClassInvocation
  static void stop(boolean mapped) {
    cluster.close();
    if (!mapped) {
      assertThatThrownBy(Weft::allocator)
          .hasMessageContainingAll("Restart the session", "spark.plugins=io.weft.spark.WeftPlugin");
    }
  }

  @AfterEach
  void nothingLeaks() {
    cluster.removeAllShuffles();
    cluster.awaitNothingHeld();
  }

  private static SharedBatch shareCounting(long first, int rows) {
    return Weft.share(SampleBatches.counting(Weft.allocator(), first, rows));
  }

  private static JavaRDD<Integer> oneTask() {
    return cluster.context.parallelize(List.of(0), 1);
  }

  @Test
  void everyProcessReadsEveryTypeFromEveryOther() {
    boolean expectViews = mapped;
    List<SharedBatch> batches =
        new ArrayList<>(
            cluster.onEachExecutor(
                () -> Weft.share(SampleBatches.everyType(Weft.allocator(), 1, 500))));
    batches.add(Weft.share(SampleBatches.everyType(ArrowUtils.rootAllocator(), 1, 500)));
    assertThat(batches.stream().map(SharedBatch::executorId).distinct()).hasSize(3);
    Cluster.Probe<Integer> readAll =
        () -> {
          try (VectorSchemaRoot expected = SampleBatches.everyType(Weft.allocator(), 1, 500)) {
            for (SharedBatch batch : batches) {
              try (VectorSchemaRoot view = batch.open();
                  VectorSchemaRoot part = batch.openColumns("map", "c2")) {
                assertThat(SampleBatches.values(view)).isEqualTo(SampleBatches.values(expected));
                assertThat(SampleBatches.values(part).get(1))
                    .isEqualTo(SampleBatches.values(expected).get(2));
                assertThat(Footprint.isInView(part.getVector(1).getDataBuffer().memoryAddress()))
                    .isEqualTo(expectViews);
              }
            }
          }
          return batches.size();
        };
    assertThat(cluster.onEachExecutor(readAll)).containsExactly(3, 3);
    assertThatCode(readAll::call).doesNotThrowAnyException();
    assertThat(cluster.context.parallelize(batches, 2).collect()).isEqualTo(batches);
    cluster.context.parallelize(batches, 2).foreach(SharedBatch::release);
    assertThatThrownBy(batches.get(0)::open).hasMessageContaining("was released");
  }

  @Test
  void kryoCarriesRootsAndTables() {
    if (mapped) {
      assertThatThrownBy(() -> oneTask().map(n -> VectorSchemaRoot.of()).collect())
          .hasMessageContaining("not serializable");
      return;
    }
    SharedTable table = Weft.share(cluster.spark.range(5, 1005, 1, 1).toDF("n"));
    assertThat(cluster.context.parallelize(List.of(table), 1).collect()).containsExactly(table);
    try (VectorSchemaRoot collected = table.batches().collect().get(0);
        VectorSchemaRoot every = SampleBatches.everyType(Weft.allocator(), 2, 50)) {
      assertThat(SampleBatches.counts(collected, 5, 1000)).isTrue();
      Broadcast<VectorSchemaRoot> broadcast = cluster.context.broadcast(every);
      assertThat(cluster.onEachExecutor(() -> SampleBatches.values(broadcast.value()).toString()))
          .containsOnly(SampleBatches.values(every).toString());
    }
    table.release();
  }

  /** M9. */
  @Test
  void aViewKeepsItsValuesAndAWriteStaysInIt(@TempDir Path folder) throws Exception {
    SharedBatch shared = shareCounting(0, MILLION);
    Gate gate = new Gate(folder.toString());
    Future<List<Boolean>> intact =
        cluster
            .context
            .parallelize(List.of(0, 1), 2)
            .map(
                task -> {
                  VectorSchemaRoot forgotten = shared.open();
                  try (VectorSchemaRoot written = shared.open()) {
                    ((BigIntVector) written.getVector(0)).set(task, -1);
                    gate.pass();
                  }
                  return SampleBatches.counts(forgotten, 0, MILLION);
                })
            .collectAsync();
    gate.awaitTasks(2);
    shared.release();
    shareCounting(7777, MILLION).release();
    gate.open();
    assertThat(intact.get()).containsExactly(true, true);
  }

  /** M11. */
  @Test
  void aSmallAllocatorOrAFullHeapIsArrowsOutOfMemory() {
    SharedBatch shared = shareCounting(0, MILLION);
    cluster.onEachExecutor(
        () -> {
          try (BufferAllocator small = new RootAllocator(MILLION)) {
            assertThatThrownBy(() -> shared.open(small)).isInstanceOf(OutOfMemoryException.class);
          }
          try (VectorSchemaRoot large =
              SampleBatches.counting(ArrowUtils.rootAllocator(), 0, 9 * MILLION)) {
            assertThatThrownBy(() -> Weft.share(large))
                .isInstanceOf(OutOfMemoryException.class)
                .hasMessageContaining("spark.weft.heap.size");
            return large.getRowCount();
          }
        });
    awaitIdling().until(() -> cluster.leases() == 0);
    shared.release();
  }

  @Test
  void finishedShufflesMakeRoom() {
    JavaPairRDD<Integer, byte[]> shuffled = Payloads.shuffled(cluster, 80, 8, 2);
    assertThat(Payloads.checksum(shuffled)).isEqualTo(Payloads.expectedChecksum(80));
    Traffic traffic =
        cluster.traffic(
            () ->
                cluster
                    .onEachExecutor(() -> shareCounting(0, 5 * MILLION))
                    .forEach(SharedBatch::release));
    assertThat(traffic.spilled()).isPositive();
    assertThat(Payloads.checksum(shuffled)).isEqualTo(Payloads.expectedChecksum(80));
  }

  /**
   * M7: the writer's task dies before it publishes one batch and after it has published another.
   */
  @Test
  void aFailedAttemptGivesItsSpaceToTheNext(@TempDir Path folder) throws Exception {
    String descriptor = folder.resolve("descriptor").toString();
    List<SharedBatch> shared =
        oneTask()
            .map(
                unused -> {
                  SharedBatch batch = shareCounting(0, 1000);
                  VectorSchemaRoot large = SampleBatches.counting(Weft.allocator(), 0, 6 * MILLION);
                  // Of three attempts, two are on one executor.
                  if (TaskContext.get().attemptNumber() < 2) {
                    Files.write(Path.of(descriptor), batch.toBytes());
                    throw new IllegalStateException("planned");
                  }
                  large.close();
                  return batch;
                })
            .collect();
    assertThatThrownBy(SharedBatch.fromBytes(Files.readAllBytes(Path.of(descriptor)))::open)
        .hasMessageContaining("was released");
    try (VectorSchemaRoot view = shared.get(0).open()) {
      assertThat(SampleBatches.counts(view, 0, 1000)).isTrue();
    }
    shared.get(0).release();
    cluster.onEachExecutor(() -> shareCounting(0, 6 * MILLION)).forEach(SharedBatch::release);
  }

  /** M7: a process dies that holds a lease, owns a leased batch, and is filling another. */
  @Test
  void aKilledProcessLeavesNeitherLeasesNorBrokenViews(@TempDir Path folder) throws Exception {
    SharedBatch drivers = shareCounting(0, MILLION);
    List<byte[]> made =
        cluster.onEachExecutor(
            () ->
                ByteBuffer.allocate(136)
                    .put(shareCounting(5, MILLION).toBytes())
                    .putLong(ProcessHandle.current().pid())
                    .array());
    SharedBatch victims = SharedBatch.fromBytes(Arrays.copyOf(made.get(0), 128));
    SharedBatch.fromBytes(Arrays.copyOf(made.get(1), 128)).release();
    Gate gate = new Gate(folder.toString());
    Future<Void> job =
        cluster
            .context
            .parallelize(List.of(0, 1), 2)
            .foreachAsync(
                task -> {
                  if (TaskContext.get().attemptNumber() == 0) {
                    try (VectorSchemaRoot held = drivers.open();
                        VectorSchemaRoot unshared =
                            SampleBatches.counting(Weft.allocator(), 0, MILLION)) {
                      gate.pass();
                      assertThat(held.equals(unshared)).isTrue();
                    }
                  }
                });
    gate.awaitTasks(2);
    drivers.release();
    try (VectorSchemaRoot view = victims.open()) {
      assertThat(WeftRuntime.require().leases().grantedCount()).isEqualTo(mapped ? 2 : 0);
      cluster.kill(ByteBuffer.wrap(made.get(0)).getLong(128));
      assertThat(SampleBatches.counts(view, 5, MILLION)).isTrue();
    }
    assertThatThrownBy(victims::open)
        .hasMessageContaining("is lost")
        .extracting("reason")
        .isEqualTo(BatchUnavailableException.Reason.LOST);
    victims.release();
    gate.open();
    job.get();
  }

  /** M3. */
  @Test
  void manySmallBatchesTakeNoMappingsOrDescriptors() {
    int count = mapped ? 10_000 : 1_000;
    Cluster.Probe<long[]> footprint =
        () -> {
          long pid = ProcessHandle.current().pid();
          return new long[] {
            Files.readAllLines(Path.of("/proc/self/maps")).size(), Footprint.descriptors(pid)
          };
        };
    List<long[]> before = cluster.onEachExecutor(footprint);
    List<SharedBatch> batches =
        cluster
            .context
            .parallelize(List.of(0, 1), 2)
            .flatMap(
                task -> IntStream.range(0, count).mapToObj(n -> shareCounting(3, 5)).iterator())
            .collect();
    long right =
        cluster
            .context
            .parallelize(batches, 5)
            .filter(
                batch -> {
                  try (VectorSchemaRoot view = batch.open()) {
                    return SampleBatches.counts(view, 3, 5);
                  }
                })
            .count();
    assertThat(right).isEqualTo(2L * count);
    for (long[] after : cluster.onEachExecutor(footprint)) {
      assertThat(after[0]).isLessThan(Math.max(before.get(0)[0], before.get(1)[0]) + 200);
      assertThat(after[1]).isLessThan(Math.max(before.get(0)[1], before.get(1)[1]) + 60);
    }
    cluster.context.parallelize(batches, 2).foreach(SharedBatch::release);
  }
}

package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.Device;
import io.weft.fabric.DeviceBuffer;
import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.fabric.TransferStream;
import io.weft.fabric.device.DeviceContext;
import io.weft.nativeloader.gpu.GpuDriver;
import io.weft.nativeloader.testing.StandIn;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.report.Fallback;
import io.weft.spark.runtime.Services;
import io.weft.spark.share.batches.ExchangedBatches;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.GpuCluster;
import io.weft.spark.testing.TaskLog;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.broadcast.Broadcast;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import scala.Tuple2;

/** Arrow batches and teams on two stand-in GPUs that Spark assigned, in two processes. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
@Timeout(300)
@Tag("environment")
class DeviceApiIT {
  private static final int ROWS = 50_000;

  private static StandIn standIn;
  private static Cluster cluster;

  @BeforeAll
  static void start(@TempDir Path folder) throws IOException {
    standIn = StandIn.gpu("cuda", folder);
    cluster =
        GpuCluster.withAssignedGpus(
            standIn, "spark.weft.memory=host", "spark.weft.transports=cuda,shm,spark");
    assertThat(cluster.onEachExecutor(() -> Weft.device().orElseThrow().pciAddress()))
        .containsExactlyInAnyOrder("0000:a0:00.0", "0000:b0:00.0");
  }

  @AfterAll
  static void stop() {
    if (cluster != null) {
      cluster.close();
    }
  }

  private static DeviceBatch counting(long first, int rows) {
    try (VectorSchemaRoot root = SampleBatches.counting(Weft.allocator(), first, rows)) {
      return DeviceBatch.upload(root);
    }
  }

  /** Checks the batch, and returns its first value. */
  private static long firstOf(DeviceBatch batch) {
    try (VectorSchemaRoot root = batch.copyToHost(Weft.allocator())) {
      long first = (Long) root.getVector(0).getObject(0);
      assertThat(SampleBatches.counts(root, first, batch.rowCount())).isTrue();
      return first;
    }
  }

  /** Four maps each send a batch to each of two partitions. It starts at 10 x map + partition. */
  private static JavaRDD<DeviceBatch> exchanged(int rows) {
    return Weft.exchangeOnDevice(
        cluster
            .context
            .parallelize(List.of(0, 1, 2, 3), 4)
            .flatMapToPair(
                map ->
                    Stream.of(0, 1)
                        .map(to -> new Tuple2<>(to, counting(10L * map + to, rows)))
                        .iterator()),
        2);
  }

  private static void assertArrives(JavaRDD<DeviceBatch> batches) {
    List<List<Long>> firsts = batches.map(DeviceApiIT::firstOf).glom().collect();
    assertThat(firsts.get(0)).containsExactlyInAnyOrder(0L, 10L, 20L, 30L);
    assertThat(firsts.get(1)).containsExactlyInAnyOrder(1L, 11L, 21L, 31L);
  }

  private static long counter(String name) {
    return GpuCluster.counter(cluster, standIn, name);
  }

  @Test
  @Order(1)
  void anExchangeMakesNoCopyToTheHost() {
    long toHost = counter("bytesToHost");
    long toDevice = counter("bytesToDevice");
    long onDevice = counter("bytesOnDevice");
    JavaRDD<DeviceBatch> batches = exchanged(ROWS);
    long bytes = batches.map(DeviceBatch::sizeInBytes).reduce(Long::sum);
    assertThat(bytes).isGreaterThan(8L * ROWS * Long.BYTES);
    assertThat(counter("bytesToHost")).isEqualTo(toHost);
    assertThat(counter("bytesToDevice") - toDevice)
        .as("only the job's own uploads")
        .isEqualTo(bytes);
    assertThat(counter("bytesOnDevice")).isGreaterThan(onDevice);

    assertArrives(batches);
    assertThat(cluster.report().fallbacks()).isEmpty();
    cluster.removeAllShuffles();
    await()
        .atMost(Duration.ofSeconds(60))
        .pollInterval(Duration.ofSeconds(1))
        .until(() -> GpuCluster.deviceBytesInUse(cluster) == 0);
  }

  @Test
  @Order(2)
  void aSharedBatchOpensOnEveryGpuAndTheDriverHasNone() {
    SharedBatch shared =
        cluster
            .context
            .parallelize(List.of(7L), 1)
            .map(first -> counting(first, ROWS).share())
            .first();
    assertThat(cluster.onEachExecutor(() -> firstOf(shared.openOnDevice())))
        .containsExactly(7L, 7L);
    assertThat(Weft.device()).isEmpty();
    assertThatThrownBy(shared::open).isInstanceOf(IllegalStateException.class);
    try (VectorSchemaRoot copy = shared.copyToHost(Weft.allocator())) {
      assertThat(SampleBatches.counts(copy, 7, ROWS)).isTrue();
    }
    shared.release();
  }

  @Test
  @Order(3)
  void aTeamPutsDeviceToDeviceAfterAKernel() {
    StandIn driverLibrary = standIn;
    cluster.onEachExecutor(
        () -> {
          Device device = Weft.device().orElseThrow();
          DeviceContext context =
              WeftRuntime.require().fabric().gpu().orElseThrow().gpu().context();
          try (Team team = Weft.team();
              SymmetricBuffer buffer = team.allocateOnDevice(1 << 20);
              DeviceBuffer local = device.allocate(1 << 20)) {
            int other = 1 - team.rank();
            assertThat(buffer.getLong(other, 8)).isZero();
            team.barrier();
            byte[] own = new byte[1 << 20];
            Arrays.fill(own, (byte) (1 + team.rank()));
            local.upload(0, ByteBuffer.wrap(own));
            long toHost = driverLibrary.counter("bytesToHost");

            // The job's own stream clears the first word, but only once something waits for it.
            long jobsStream = context.call(GpuDriver::createStream);
            context.run(driver -> driver.zero(local.address(), 8, jobsStream));
            TransferStream stream = team.nextStream();
            stream.after(jobsStream);
            stream.putFromDevice(buffer, other, 0, local);
            stream.barrier();
            stream.synchronize();
            buffer.getToDeviceAsync(team.rank(), 0, local);
            team.quiet();
            assertThat(driverLibrary.counter("bytesToHost")).isEqualTo(toHost);

            ByteBuffer words = ByteBuffer.allocate(16);
            local.download(0, words);
            assertThat(List.of(words.getLong(0), words.getLong(8)))
                .containsExactly(0L, 0x0101010101010101L * (1 + other));
            assertThat(buffer.onDevice().orElseThrow().size()).isEqualTo(1 << 20);
            assertThat(buffer.directView(team.rank())).isEmpty();
            assertThatThrownBy(() -> buffer.fetchAdd(other, 0, 1))
                .isInstanceOf(UnsupportedOperationException.class);
          }
          return true;
        });
  }

  @Test
  @Order(4)
  void aTeamReachesRegisteredAndHostMemoryFromTheDevice() {
    cluster.onEachExecutor(
        () -> {
          Device device = Weft.device().orElseThrow();
          DeviceContext context =
              WeftRuntime.require().fabric().gpu().orElseThrow().gpu().context();
          long foreign = context.call(driver -> driver.allocate(3 << 20)).orElseThrow();
          AtomicBoolean released = new AtomicBoolean();
          try (Team team = Weft.team();
              DeviceBuffer memory = device.register(foreign, 3 << 20, () -> released.set(true));
              SymmetricBuffer registered = team.registerOnDevice(memory);
              SymmetricBuffer onHost = team.allocate(3 << 20);
              DeviceBuffer local = device.allocate(3 << 20)) {
            int other = 1 - team.rank();
            long last = memory.size() - Long.BYTES;
            registered.putLong(team.rank(), last, 40 + team.rank());
            team.barrier();
            registered.getToDevice(other, 0, local);
            onHost.putFromDevice(other, 0, local);
            team.barrier();
            assertThat(onHost.getLong(team.rank(), last)).isEqualTo(40 + team.rank());
          }
          assertThat(released).isTrue();
          return true;
        });
  }

  @Test
  @Order(5)
  void batchesBeyondHalfOfTheHeapGoThroughTheHost() {
    assertArrives(exchanged(1_500_000));
    assertThat(cluster.report().fallbacks())
        .extracting(Fallback::what)
        .containsExactly("some exchanged device batches");
    cluster.removeAllShuffles();
  }

  @Test
  @Order(6)
  void aKilledExecutorsBatchesAreRecomputedAndItsMemoryIsLetGo() {
    JavaRDD<DeviceBatch> batches = exchanged(ROWS);
    assertArrives(batches);
    long victim = cluster.executorPids().iterator().next();
    cluster.kill(victim);
    await()
        .atMost(Duration.ofSeconds(60))
        .pollInterval(Duration.ofSeconds(1))
        .ignoreExceptions()
        .until(() -> counter("imports") == 0);
    assertArrives(batches);
  }

  @Test
  @Order(7)
  void aBatchThatCannotBeOpenedIsAFetchFailure() {
    JavaRDD<DeviceBatch> batches = exchanged(ROWS);
    batches.count();
    int shuffle = cluster.spark.sparkContext().newShuffleId() - 1;
    cluster.onEachExecutor(
        () -> {
          Services.get(ExchangedBatches.class).remove(shuffle);
          return true;
        });
    try (TaskLog tasks = new TaskLog(cluster)) {
      assertArrives(batches);
      assertThat(tasks.fetchFailures()).isNotEmpty();
    }
  }

  @Test
  @Order(8)
  void theDriverBroadcastsFromItsGpu() {
    cluster.close();
    cluster = GpuCluster.on(standIn);
    Broadcast<DeviceBatch> broadcast;
    try (DeviceBatch batch = counting(3, ROWS)) {
      broadcast = cluster.context.broadcast(batch);
    }
    cluster.onEachExecutor(() -> Weft.device().isPresent());
    long copied = counter("bytesToHost") + counter("bytesToDevice") + counter("bytesOnDevice");
    assertThat(cluster.onEachExecutor(() -> broadcast.value().rowCount())).containsOnly(ROWS);
    assertThat(counter("bytesToHost") + counter("bytesToDevice") + counter("bytesOnDevice"))
        .isEqualTo(copied);
    assertThat(cluster.onEachExecutor(() -> firstOf(broadcast.value()))).containsOnly(3L);
    assertThat(firstOf(broadcast.value())).isEqualTo(3);
    broadcast.destroy();
    await().until(() -> WeftRuntime.require().fabric().deviceHeap().orElseThrow().usedBytes() == 0);
  }
}

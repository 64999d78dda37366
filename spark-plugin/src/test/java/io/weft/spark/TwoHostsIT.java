package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.arrow.SharedBatch;
import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.testing.Bytes;
import io.weft.nativeloader.testing.Toolchain;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.TaskLog;
import io.weft.spark.testing.Testbed;
import io.weft.spark.testing.Tiers;
import io.weft.spark.testing.Traffic;
import io.weft.testbed.Standalone;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.broadcast.Broadcast;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Two hosts with two executors each, and the driver on a third. */
@ParameterizedClass
@MethodSource("variants")
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
@Timeout(240)
@Tag("environment")
class TwoHostsIT {
  private static final int EXECUTORS = 4;
  private static final int MEGABYTES = 80;

  private static Standalone hosts;
  private static Cluster cluster;

  @Parameter String between;
  @TempDir Path folder;

  static List<String> variants() {
    return Tiers.variants("spark", "ucx");
  }

  @BeforeParameterizedClassInvocation
  static void start(String between, @TempDir Path files) throws Exception {
    if (between.equals("ucx")) {
      Toolchain.ucxHome("system");
    }
    hosts = Standalone.ofTwoHosts(Testbed.sparkHome(), files, 2);
    cluster =
        Testbed.weft(
            hosts,
            EXECUTORS,
            "spark.weft.transports=shm," + between + ",spark",
            "spark.weft.heap.size=256m",
            "spark.shuffle.reduceLocality.enabled=false",
            "spark.shuffle.io.connectionTimeout=4s",
            "spark.shuffle.io.connectionCreationTimeout=2s",
            "spark.shuffle.io.maxRetries=1",
            "spark.shuffle.io.retryWait=500ms",
            "spark.executor.heartbeatInterval=1s",
            "spark.network.timeoutInterval=1s",
            "spark.storage.blockManagerHeartbeatTimeoutMs=15s",
            "spark.stage.maxConsecutiveAttempts=20");
  }

  @AfterParameterizedClassInvocation
  static void stop() {
    try (Standalone last = hosts;
        Cluster first = cluster) {
      hosts = null;
      cluster = null;
    }
  }

  @Test
  @Order(1)
  void eachPairTakesItsOwnWay() {
    Traffic traffic =
        cluster.traffic(
            () ->
                assertThat(Payloads.checksum(Payloads.shuffled(cluster, 20, 16, 16)))
                    .isEqualTo(Payloads.expectedChecksum(20)));
    assertThat(traffic.read()).containsOnlyKeys("shm", between);
    assertThat(traffic.read().values()).allMatch(bytes -> bytes > traffic.heap() / 10);
    assertThat(cluster.report().fallbacks()).isEmpty();
  }

  @Test
  @Order(2)
  void aBroadcastCrossesToEachHostOnce() throws Exception {
    int length = 32 << 20;
    List<Long> before = receivedBytes();
    Broadcast<byte[]> shared = cluster.context.broadcast(Bytes.random(1, length));
    assertThat(cluster.inBarrierStage(EXECUTORS, () -> Arrays.hashCode(shared.value())))
        .containsOnly(Arrays.hashCode(Bytes.random(1, length)));
    List<Long> after = receivedBytes();
    for (int host = 0; host < 2; host++) {
      assertThat(after.get(host) - before.get(host)).isBetween((long) length, length * 5L / 4);
    }
    assertThat(cluster.report().broadcast().fetchedBytes().get(between))
        .isBetween(2L * length, 2L * length + (1 << 20));
    shared.destroy(true);
  }

  @Test
  @Order(3)
  void aSharedBatchOpensOnEveryHost() {
    int rows = 500_000;
    SharedBatch batch =
        cluster
            .context
            .parallelize(List.of(0), 1)
            .map(
                unused -> {
                  try (VectorSchemaRoot root = SampleBatches.counting(Weft.allocator(), 3, rows)) {
                    return Weft.share(root);
                  }
                })
            .first();
    assertThat(
            cluster.inBarrierStage(
                EXECUTORS,
                () -> {
                  try (VectorSchemaRoot view = batch.open()) {
                    return SampleBatches.counts(view, 3, rows);
                  }
                }))
        .containsOnly(true);
    batch.release();
  }

  @Test
  @Order(4)
  void aCutLinkIsAFetchFailure() throws Exception {
    survive(() -> hosts.network.keepHostsApart(true), () -> hosts.network.keepHostsApart(false));
    // A connection that the peer has given up fails once more, and that read goes over spark.
    Runnable shuffle = () -> Payloads.checksum(Payloads.shuffled(cluster, 4, 16, 16));
    await()
        .atMost(Duration.ofSeconds(60))
        .untilAsserted(
            () -> assertThat(cluster.traffic(shuffle).read()).containsOnlyKeys("shm", between));
  }

  @Test
  @Order(5)
  void aPausedPeerIsAFetchFailure() throws Exception {
    survive(hosts.workers().get(1)::pause, hosts.workers().get(1)::resume);
  }

  @Test
  @Order(6)
  void aKilledHostIsARecompute() throws Exception {
    survive(hosts.workers().get(1)::kill, () -> {});
  }

  /** Strikes while every executor reads, and mends only once Spark has been told of a failure. */
  private void survive(Runnable strike, Runnable mend) throws Exception {
    // Waits for the tasks that the last strike held up, or one host might run every map task.
    cluster.inBarrierStage(EXECUTORS, () -> true);
    try (TaskLog tasks = new TaskLog(cluster)) {
      Gate gate = new Gate(folder.toString());
      Future<List<Long>> checksums =
          Payloads.shuffled(cluster, MEGABYTES, 8, EXECUTORS)
              .mapPartitions(Payloads.checksumsPausing(gate, 10))
              .collectAsync();
      gate.awaitTasks(EXECUTORS);
      strike.run();
      try {
        gate.open();
        await().atMost(Duration.ofSeconds(60)).until(() -> !tasks.fetchFailures().isEmpty());
      } finally {
        mend.run();
      }
      assertThat(checksums.get().stream().mapToLong(Long::longValue).sum())
          .isEqualTo(Payloads.expectedChecksum(MEGABYTES));
      assertThat(tasks.fetchFailures().get(0)).contains("Weft cannot read from executor");
      assertThat(tasks.sum(task -> task.shuffleWriteMetrics().recordsWritten()))
          .isGreaterThan(MEGABYTES * 1000L);
    }
  }

  private static List<Long> receivedBytes() throws IOException {
    return List.of(hosts.workers().get(0).receivedBytes(), hosts.workers().get(1).receivedBytes());
  }
}

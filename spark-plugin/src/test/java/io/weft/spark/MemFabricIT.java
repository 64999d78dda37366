package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.nativeloader.testing.StandIn;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.GpuCluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.TaskLog;
import io.weft.spark.testing.Traffic;
import java.io.File;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.broadcast.Broadcast;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** On the stand-in, or in DRAM on the libraries in the folder {@code WEFT_TEST_MEMFABRIC}. */
@Timeout(300)
@Tag("environment")
class MemFabricIT {
  @TempDir Path folder;

  private static Cluster start(String libraries, String... settings) {
    return Cluster.weft(
        Stream.concat(
                Stream.of(
                    "spark.weft.library.path=" + libraries,
                    "spark.weft.transports=memfabric,shm,spark",
                    "spark.weft.heap.size=128m",
                    "spark.weft.device.size=128m"),
                Stream.of(settings))
            .toArray(String[]::new));
  }

  private String hostLibraries() {
    return Optional.ofNullable(System.getenv("WEFT_TEST_MEMFABRIC"))
        .orElseGet(() -> StandIn.memFabric(folder).folder());
  }

  private static Traffic read(Cluster cluster, JavaPairRDD<Integer, byte[]> shuffled) {
    return cluster.traffic(
        () -> assertThat(Payloads.checksum(shuffled)).isEqualTo(Payloads.expectedChecksum(30)));
  }

  @Test
  void carriesShufflesAndTeamsInDram() {
    try (Cluster cluster = start(hostLibraries())) {
      read(cluster, Payloads.shuffled(cluster, 30, 8, 4)).assertInMemory("memfabric");
      assertThat(
              cluster.onEachExecutor(
                  () -> {
                    try (Team team = Weft.team();
                        SymmetricBuffer buffer = team.allocate(8)) {
                      buffer.putLong(1 - team.rank(), 0, 42);
                      team.barrier();
                      return team.reach(1 - team.rank()).transport()
                          + buffer.getLong(team.rank(), 0);
                    }
                  }))
          .containsOnly("memfabric42");
      Broadcast<byte[]> broadcast = cluster.context.broadcast(new byte[1 << 20]);
      assertThat(cluster.onEachExecutor(() -> broadcast.value().length)).containsOnly(1 << 20);
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }

  @Test
  void carriesShufflesInHbm() {
    try (Cluster cluster = start(StandIn.memFabric(folder).folder(), "spark.weft.memory=device")) {
      JavaPairRDD<Integer, byte[]> held = Payloads.shuffled(cluster, 30, 8, 4);
      read(cluster, held).assertInMemory("memfabric");
      assertThat(GpuCluster.deviceBytesInUse(cluster)).isGreaterThan(30_000_000);
      Reference.reachabilityFence(held);
    }
  }

  @Test
  @Tag("long")
  void aPeerKilledInMidReadIsRecomputedAndItsRankIsNotGivenOutAgain() throws Exception {
    try (Cluster cluster =
            start(hostLibraries(), "spark.weft.memfabric.worldSize=2", "spark.weft.strict=false");
        TaskLog tasks = new TaskLog(cluster)) {
      JavaPairRDD<Integer, byte[]> shuffled = Payloads.shuffled(cluster, 30, 8, 1);
      Set<Long> pids = cluster.executorPids();
      String marker = folder.resolve("killed").toString();
      JavaPairRDD<Integer, byte[]> killing =
          shuffled.mapPartitionsToPair(
              records -> {
                if (records.hasNext() && new File(marker).createNewFile()) {
                  pids.stream()
                      .filter(pid -> pid != ProcessHandle.current().pid())
                      .forEach(pid -> ProcessHandle.of(pid).orElseThrow().destroyForcibly());
                }
                return records;
              });
      read(cluster, killing);
      assertThat(tasks.fetchFailures()).isNotEmpty();
      await()
          .atMost(Duration.ofMinutes(1))
          .untilAsserted(
              () ->
                  assertThat(cluster.report().fallbacks())
                      .anyMatch(fallback -> fallback.reason().contains("all 2 ranks")));
    }
  }

  @Test
  void isRefusedUnderSparksAuthentication() {
    assertThatThrownBy(
            () ->
                start(hostLibraries(), "spark.authenticate=true", "spark.authenticate.secret=test"))
        .hasMessageContainingAll("spark.weft.strict", "authentication");
  }
}

package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.testing.OpaqueTransport;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.report.Fallback;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.DriverLog;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.TaskLog;
import io.weft.spark.testing.Traffic;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The same SQL results on every path but the usual one. */
class OtherPathsIT {
  private static final List<SqlScenario> SCENARIOS =
      List.of(
          SqlScenario.LIMIT_JOIN_AND_AGGREGATE,
          SqlScenario.SKEWED_JOIN,
          SqlScenario.LOCAL_READ,
          SqlScenario.ROWS_LONGER_THAN_A_FRAME);

  private static Map<SqlScenario, List<String>> stock;

  @BeforeAll
  static void runStock() {
    stock = SqlScenario.stockResults(SCENARIOS);
  }

  private static Traffic runScenarios(Cluster cluster) {
    return cluster.traffic(
        () -> {
          for (SqlScenario scenario : SCENARIOS) {
            assertThat(scenario.run(cluster.spark.newSession()))
                .as(scenario.name())
                .isEqualTo(stock.get(scenario));
          }
          for (SqlScenario scenario :
              List.of(SCENARIOS.get(0), SqlScenario.ROWS_LONGER_THAN_A_FRAME)) {
            SparkSession arrow = cluster.spark.newSession();
            arrow.conf().set("spark.weft.exchange", "arrow");
            assertThat(scenario.run(arrow))
                .as("%s as Arrow", scenario)
                .isEqualTo(stock.get(scenario));
          }
        });
  }

  @Test
  void spilled() {
    try (Cluster cluster = Cluster.weft("spark.weft.heap.size=1m")) {
      Traffic traffic = runScenarios(cluster);
      assertThat(traffic.spilled()).isGreaterThan(traffic.heap());
      assertThat(traffic.read()).containsKeys("disk", "files");
      assertThat(cluster.report().shuffle().arrowBytes()).isGreaterThan(10 << 20);
      assertThat(cluster.report().heap().peakBytes()).isBetween(1L, 1L << 20);
      assertThat(cluster.report().fallbacks())
          .extracting(Fallback::remedy)
          .containsExactly("raise spark.weft.heap.size");

      Cluster.Probe<Long> spillFiles =
          () -> {
            var files = SparkEnv.get().blockManager().diskBlockManager().getAllFiles();
            return (long) files.count(file -> file.getName().startsWith("shuffle_"));
          };
      JavaPairRDD<Integer, byte[]> held = Payloads.shuffled(cluster, 4, 2, 2);
      held.count();
      assertThat(cluster.onEachExecutor(spillFiles)).anyMatch(count -> count > 0);
      Reference.reachabilityFence(held);
      cluster.removeAllShuffles();
      assertThat(cluster.onEachExecutor(spillFiles)).containsExactly(0L, 0L);
    }
  }

  @Test
  @Tag("long")
  void overTheAuthenticatedAndEncryptedNetwork() {
    try (Cluster cluster =
            Cluster.weft(
                "spark.weft.transports=spark",
                "spark.authenticate=true",
                "spark.authenticate.secret=test",
                "spark.network.crypto.enabled=true");
        TaskLog tasks = new TaskLog(cluster)) {
      runScenarios(cluster).assertInMemory("spark");
      assertThat(tasks.sum(task -> task.shuffleReadMetrics().remoteBytesRead())).isPositive();
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }

  @Test
  @Tag("long")
  void inMemoryThatHasNoAddress() {
    try (Cluster cluster =
        Cluster.weft("spark.weft.transports=opaque", "spark.executor.userClassPathFirst=true")) {
      runScenarios(cluster).assertInMemory("opaque");
      assertThat(cluster.report().shuffle().arrowBytes()).isPositive();
      assertThat(cluster.report().shuffle().readInPlaceBytes()).isZero();
      assertThat(cluster.report().fallbacks()).isEmpty();

      cluster.removeAllShuffles();
      cluster.onEachExecutor(
          () -> {
            System.setProperty(OpaqueTransport.REFUSE_IMPORTS, "true");
            // Regions that the peer has opened already would go on working.
            return WeftRuntime.require().fabric().heap().retireIdle(Duration.ZERO);
          });
      try (TaskLog tasks = new TaskLog(cluster)) {
        assertThat(Payloads.checksum(Payloads.shuffled(cluster, 20, 8, 4)))
            .isEqualTo(Payloads.expectedChecksum(20));
        assertThat(tasks.fetchFailures()).isEmpty();
      }
      assertThat(cluster.report().readBytes().get("spark")).isPositive();
      assertThat(cluster.report().fallbacks())
          .singleElement()
          .asString()
          .contains("out of mappings");
    }
  }

  @Test
  void betweenExecutorsThatCannotMapEachOther(@TempDir Path folder) {
    // A relative folder is a different one for each executor, as it would be in separate pods.
    String heaps = "target/heaps-" + folder.getFileName();
    try (DriverLog log = new DriverLog();
        Cluster cluster = Cluster.weft("spark.weft.heap.directory=" + heaps)) {
      Traffic traffic =
          cluster.traffic(
              () ->
                  assertThat(Payloads.checksum(Payloads.shuffled(cluster, 30, 8, 4)))
                      .isEqualTo(Payloads.expectedChecksum(30)));
      assertThat(traffic.read()).containsOnlyKeys("shm", "spark");
      assertThat(cluster.report().fallbacks())
          .extracting(Fallback::what)
          .containsExactly("some reads over shm");
      assertThat(log.weftWarnings())
          .singleElement()
          .asString()
          .contains("cannot be opened", "spark.weft.heap.directory");
    }
  }

  @Test
  void withNoMemoryAndEncrypted() {
    try (Cluster cluster =
        Cluster.weft(
            "spark.weft.heap.size=0",
            "spark.shuffle.readHostLocalDisk=true",
            "spark.io.encryption.enabled=true")) {
      runScenarios(cluster).assertOnDisk("disk");
    }
  }

  @Test
  void steppedAside() {
    try (DriverLog log = new DriverLog();
        Cluster cluster =
            Cluster.weft(
                "spark.master=local[2]",
                "spark.weft.strict=false",
                "spark.shuffle.useOldFetchProtocol=true")) {
      Traffic traffic = runScenarios(cluster);
      assertThat(traffic.stock()).isPositive();
      assertThat(traffic.heap() + traffic.spilled()).isZero();
      assertThat(log.weftWarnings())
          .singleElement()
          .asString()
          .contains("the old protocol", "spark.shuffle.useOldFetchProtocol");
      assertThat(cluster.report().fallbacks()).hasSize(1);
    }
  }
}

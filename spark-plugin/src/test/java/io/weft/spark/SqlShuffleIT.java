package io.weft.spark;

import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.testing.Footprint;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.DriverLog;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.TaskLog;
import io.weft.spark.testing.Traffic;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** SQL on the usual path: two executor processes that map each other's heaps. */
class SqlShuffleIT {
  @TempDir static Path folder;

  private static Map<SqlScenario, List<String>> stock;
  private static List<Integer> stockCounts;
  private static long stockRowChecksum;
  private static Cluster cluster;

  @BeforeAll
  static void start() {
    stock = SqlScenario.stockResults(List.of(SqlScenario.values()));
    try (Cluster without = Cluster.stock()) {
      stockCounts = fileAndPartitionCounts(without.spark.newSession());
      stockRowChecksum = rowChecksum(without.spark.newSession());
    }
    cluster = Cluster.weft();
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  @ParameterizedTest
  @EnumSource
  void givesStocksResult(SqlScenario scenario) {
    cluster
        .traffic(
            () ->
                assertThat(scenario.run(cluster.spark.newSession())).isEqualTo(stock.get(scenario)))
        .assertInMemory("shm");
  }

  @Test
  void theScenariosReachWhatTheyAreFor() {
    assertThat(stock.get(SqlScenario.SKEWED_JOIN).get(0)).isEqualTo("split read");
    assertThat(stock.get(SqlScenario.REBALANCE).get(0)).isEqualTo("split read");
    assertThat(stock.get(SqlScenario.LOCAL_READ).get(0)).isEqualTo("local read");
    assertThat(stock.get(SqlScenario.LIMIT_JOIN_AND_AGGREGATE)).contains("[1234]", "shuffled join");
    assertThat(stock.get(SqlScenario.NO_COLUMNS_NO_ROWS_NO_MAPS))
        .containsExactly("100001 100001", "1 1", "0 0", "0 0");
  }

  @ParameterizedTest
  @ValueSource(strings = {"rows", "arrow"})
  void makesAboutAsManyFilesAndPartitionsAsStock(String exchange) {
    SparkSession spark = cluster.spark.newSession();
    spark.conf().set("spark.weft.exchange", exchange);
    List<Integer> counts = new ArrayList<>();
    cluster.traffic(() -> counts.addAll(fileAndPartitionCounts(spark))).assertInMemory("shm");
    for (int i = 0; i < counts.size(); i++) {
      int expected = stockCounts.get(i);
      assertThat(expected).as("neither one nor all, in %s", stockCounts).isBetween(8, 120);
      assertThat((double) counts.get(i))
          .as("%s against %s", counts, stockCounts)
          .isBetween(0.8 * expected, 1.2 * expected);
    }
  }

  /** The rows compress to a fraction of their size, so raw sizes would give far more of both. */
  private static List<Integer> fileAndPartitionCounts(SparkSession spark) {
    spark.conf().set("spark.sql.shuffle.partitions", "200");
    spark.conf().set("spark.sql.adaptive.advisoryPartitionSizeInBytes", "400k");
    spark.conf().set("spark.sql.adaptive.coalescePartitions.minPartitionSize", "1k");
    Dataset<Row> rows =
        spark
            .range(0, 600_000, 1, 4)
            .selectExpr("id * 7 AS id", "id % 13 AS k", "repeat(string(id % 10), 80) AS s");
    Path files = folder.resolve(UUID.randomUUID().toString());
    rows.hint("rebalance", col("id")).write().parquet(files.toString());
    return List.of(
        files.toFile().list((parent, name) -> name.startsWith("part-")).length,
        rows.groupBy("id", "s").sum("k").javaRDD().getNumPartitions());
  }

  @Test
  void reportsStocksRowChecksums() {
    assertThat(rowChecksum(cluster.spark.newSession())).isNotZero().isEqualTo(stockRowChecksum);
  }

  private static long rowChecksum(SparkSession spark) {
    spark.conf().set("spark.sql.shuffle.orderIndependentChecksum.enabled", "true");
    Dataset<Long> rows = spark.range(0, 1000, 1, 1).repartition(5, col("id"));
    rows.collectAsList();
    int shuffleId = spark.sparkContext().newShuffleId() - 1;
    var tracker = (org.apache.spark.MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker();
    long checksum = tracker.shuffleStatuses().apply(shuffleId).mapStatuses()[0].checksumValue();
    java.lang.ref.Reference.reachabilityFence(rows);
    return checksum;
  }

  @Test
  void sparksMetricsAreTrue() {
    long bytes = 100_000 * (4 + 16);
    try (TaskLog tasks = new TaskLog(cluster)) {
      Traffic traffic =
          cluster.traffic(
              () ->
                  cluster
                      .spark
                      .range(0, 100_000, 1, 4)
                      .repartition(5, col("id"))
                      .javaRDD()
                      .count());
      assertThat(traffic).isEqualTo(new Traffic(bytes, 0, 0, 0, Map.of("shm", bytes)));
      assertThat(tasks.sum(task -> task.shuffleWriteMetrics().recordsWritten())).isEqualTo(100_000);
      assertThat(tasks.sum(task -> task.shuffleWriteMetrics().bytesWritten())).isEqualTo(bytes);
      assertThat(tasks.sum(task -> task.shuffleWriteMetrics().writeTime())).isPositive();
      assertThat(tasks.sum(task -> task.shuffleReadMetrics().recordsRead())).isEqualTo(100_000);
      assertThat(tasks.sum(task -> task.shuffleReadMetrics().localBytesRead())).isEqualTo(bytes);
      assertThat(tasks.sum(task -> task.shuffleReadMetrics().totalBlocksFetched())).isEqualTo(20);
    }
  }

  @Test
  void theSameDatasetRunsAgainAfterItsShuffleWasRemoved() {
    Dataset<Row> rows = cluster.spark.range(0, 10_000, 1, 3).repartition(4, col("id")).toDF();
    List<String> first = SqlScenario.rows(rows);
    cluster.removeAllShuffles();
    assertThat(cluster.heapBytesInUse()).isZero();
    cluster
        .traffic(() -> assertThat(SqlScenario.rows(rows)).hasSize(10_000).isEqualTo(first))
        .assertInMemory("shm");
  }

  @Test
  void removingAnUnknownShuffleTwiceDoesNothing() {
    try (DriverLog log = new DriverLog()) {
      for (int i = 0; i < 2; i++) {
        SparkEnv.get().blockManager().master().removeShuffle(987_654, true);
        assertThat(
                cluster.onEachExecutor(
                    () -> SparkEnv.get().shuffleManager().unregisterShuffle(987_654)))
            .containsExactly(true, true);
      }
      assertThat(log.errors()).isEmpty();
      assertThat(log.weftWarnings()).isEmpty();
    }
  }

  @Test
  void tinyBlocksCostNoMappingsOrDescriptors() throws IOException {
    cluster.spark.range(0, 4000, 1, 4).repartition(4, col("id")).javaRDD().count();
    long pid = cluster.executorPids().iterator().next();
    long mappings = Footprint.regionMappings(pid);
    long descriptors = Footprint.descriptors(pid);
    Dataset<Long> tiny = cluster.spark.range(0, 900_000, 1, 300).repartition(300, col("id"));
    cluster
        .traffic(() -> assertThat(tiny.javaRDD().count()).isEqualTo(900_000))
        .assertInMemory("shm");
    // 90,000 blocks; their 20 MB may take a few more regions.
    assertThat(Footprint.regionMappings(pid)).isBetween(1L, mappings + 6);
    assertThat(Footprint.descriptors(pid)).isLessThanOrEqualTo(descriptors + 6);
  }

  @Test
  void stoppingEarlyKillsNoExecutorAndLeaksNothing(@TempDir Path gates) throws Exception {
    Set<Long> executors = cluster.executorPids();
    Dataset<Row> rows =
        cluster
            .spark
            .range(0, 400_000, 1, 2)
            .selectExpr("id", "md5(string(id)) AS s")
            .repartition(2, col("id"));
    cluster
        .traffic(
            () -> {
              assertThat(rows.limit(5).collectAsList()).hasSize(5);
              assertThat(rows.javaRDD().pipe("cat").take(2)).hasSize(2);
              assertThat(
                      rows.javaRDD()
                          .pipe(List.of("sh", "-c", "echo early; sleep 1; cat >/dev/null"))
                          .take(1))
                  .containsExactly("early");
              // Uncopied rows, which are serialised after the task's listeners have run.
              assertThat(rows.queryExecution().toRdd().toJavaRDD().first().getString(1))
                  .hasSize(32);
              assertThat(
                      cluster
                          .spark
                          .range(100)
                          .repartition(2)
                          .queryExecution()
                          .toRdd()
                          .toJavaRDD()
                          .collect())
                  .hasSize(100);
            })
        .assertInMemory("shm");

    assertThatThrownBy(
            () ->
                rows.where("rand() < 2")
                    .selectExpr("assert_true(id < 390000, 'on purpose')", "s")
                    .repartition(3)
                    .collect())
        .hasMessageContaining("on purpose");

    Gate gate = new Gate(gates.toString());
    CompletableFuture<Long> cancelled =
        CompletableFuture.supplyAsync(
            () -> rows.mapPartitions(crawlAfter(gate), Encoders.LONG()).repartition(2).count());
    gate.awaitTasks(1);
    cluster.context.cancelAllJobs();
    gate.open();
    assertThatThrownBy(cancelled::join).hasMessageContaining("cancel");

    assertThat(cluster.executorPids()).isEqualTo(executors);
    cluster.removeAllShuffles();
    assertThat(cluster.heapBytesInUse()).isZero();
  }

  /** Would take an hour, unless the reader notices that its task was killed. */
  private static MapPartitionsFunction<Row, Long> crawlAfter(Gate gate) {
    return rows -> {
      gate.pass();
      while (rows.hasNext()) {
        rows.next();
        Thread.sleep(20);
      }
      return Collections.emptyIterator();
    };
  }
}

package io.weft.spark;

import static io.weft.spark.testing.Idling.awaitIdling;
import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.spark.operators.exchange.plan.WeftExchange;
import io.weft.spark.report.Report;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Plans;
import io.weft.spark.testing.Tiers;
import io.weft.spark.testing.Traffic;
import java.io.File;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** SQL's shuffles as Arrow batches, on two executor processes. */
class ArrowExchangeIT {
  private static final String UNION_AND_REUSE =
      """
      WITH t AS (SELECT /*+ REPARTITION(4, k) */ id % 100 AS k, id FROM range(0, 5000, 1, 2))
      SELECT k, count(*), sum(id) FROM (SELECT * FROM t UNION ALL SELECT * FROM t) GROUP BY k""";

  @TempDir static Path folder;
  private static Map<SqlScenario, List<String>> stock;
  private static final Map<Boolean, List<String>> STOCK_RANDOM = new HashMap<>();
  private static List<String> stockUnion;
  private static List<Long> stockChecksums;
  private static Cluster cluster;

  @BeforeAll
  static void start() {
    stock = SqlScenario.stockResults(List.of(SqlScenario.values()));
    try (Cluster without = Cluster.stock()) {
      for (boolean flat : Tiers.runsLong() ? List.of(true, false) : List.<Boolean>of()) {
        STOCK_RANDOM.put(flat, RandomExchanges.run(without.spark.newSession(), folder, flat));
      }
      stockUnion = SqlScenario.rows(without.spark.sql(UNION_AND_REUSE));
      stockChecksums = rowChecksums(without.spark.newSession());
    }
    cluster = Cluster.weft("spark.weft.exchange=arrow");
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  private static SparkSession session(String exchange) {
    SparkSession spark = cluster.spark.newSession();
    spark.conf().set("spark.weft.exchange", exchange);
    return spark;
  }

  /** Asserts that Arrow batches went through the heaps, and were read where they lay. */
  private static void inArrow(Runnable jobs) {
    Report.Shuffle before = cluster.report().shuffle();
    cluster.traffic(jobs).assertInMemory("shm");
    assertThat(cluster.report().shuffle().arrowBytes()).isGreaterThan(before.arrowBytes());
    assertThat(cluster.report().shuffle().readInPlaceBytes())
        .isGreaterThan(before.readInPlaceBytes());
  }

  private static List<String> nodeNames(Dataset<Row> executed) {
    return Plans.nodes(executed).stream().map(SparkPlan::nodeName).toList();
  }

  @ParameterizedTest
  @EnumSource
  void givesStocksResult(SqlScenario scenario) {
    inArrow(
        () -> assertThat(scenario.run(cluster.spark.newSession())).isEqualTo(stock.get(scenario)));
  }

  @ParameterizedTest
  @CsvSource({"rows,false", "arrow,true", "arrow,false", "auto,false"})
  @Tag("long")
  void randomTablesEndUpAsOnStock(String exchange, boolean flat) {
    long before = cluster.report().shuffle().arrowBytes();
    Traffic traffic =
        cluster.traffic(
            () ->
                assertThat(RandomExchanges.run(session(exchange), folder, flat))
                    .isEqualTo(STOCK_RANDOM.get(flat)));
    traffic.assertInMemory("shm");
    long arrow = cluster.report().shuffle().arrowBytes() - before;
    if (flat || exchange.equals("rows")) {
      assertThat(arrow).isEqualTo(exchange.equals("arrow") ? traffic.heap() : 0);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void isReusedAndKeepsAUnionsPartitioning(boolean adaptive) {
    SparkSession spark = session("arrow");
    spark.conf().set("spark.sql.adaptive.enabled", adaptive);
    Dataset<Row> result = spark.sql(UNION_AND_REUSE);
    inArrow(() -> assertThat(SqlScenario.rows(result)).hasSize(100).isEqualTo(stockUnion));
    assertThat(nodeNames(result)).containsOnlyOnce("ArrowExchange", "ReusedExchange");
  }

  @ParameterizedTest
  @ValueSource(strings = {"parquet", "orc", "shared"})
  void goesFromColumnsToGeneratedCodeWithoutRows(String format) {
    SparkSession spark = session("arrow");
    Dataset<Row> rows =
        spark
            .range(0, 50_000, 1, 2)
            .selectExpr(
                "id",
                "nullif(id % 7, 0) AS k",
                "string(id % 11) AS s",
                "cast(id / 4BD AS decimal(18, 2)) AS d");
    Dataset<Row> source;
    if (format.equals("shared")) {
      source = Weft.share(rows).toDataFrame();
    } else {
      rows.write().format(format).save(folder.resolve(format).toString());
      source = spark.read().format(format).load(folder.resolve(format).toString());
    }
    String total = "sum(hash(id, k, s, d))";
    Dataset<Row> result = source.repartition(5, col("k")).selectExpr(total);
    inArrow(
        () ->
            assertThat(SqlScenario.rows(result))
                .isEqualTo(SqlScenario.rows(rows.coalesce(1).selectExpr(total))));
    assertThat(Plans.nodes(result))
        .anyMatch(
            node ->
                node instanceof WeftExchange exchange
                    && exchange.numPartitions() == 5
                    && exchange.child().children().isEmpty()
                    && exchange.child().supportsColumnar()
                    && exchange.longMetric("recordsRead").value() == 50_000
                    && exchange.longMetric("shuffleRecordsWritten").value() == 50_000);
    assertThat(nodeNames(result)).contains("ArrowBatches");
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3, 5, 7})
  void feedsASharedTable(int seed) {
    Dataset<Row> table = RandomExchanges.table(session("arrow"), seed, folder, /* flat= */ true);
    Dataset<Row> shuffled = table.repartition(3, col("id"));
    inArrow(
        () -> {
          SharedTable shared = Weft.share(shuffled);
          assertThat(RandomExchanges.digest(shared.toDataFrame().coalesce(1), false))
              .isEqualTo(RandomExchanges.digest(table.coalesce(1), false));
          assertThat(shared.batches().rdd().toDebugString()).doesNotContain("ArrowRowsRdd");
          shared.release();
        });
  }

  @Test
  void autoTakesArrowWhereColumnsComeInOrGoOut() {
    SparkSession spark = session("auto");
    String files = folder.resolve("auto").toString();
    Dataset<Row> rows = spark.range(1000).selectExpr("id", "string(id) AS s", "array(id) AS a");
    rows.write().parquet(files);
    Dataset<Row> scan = spark.read().parquet(files);
    assertThat(nodeNames(scan.drop("a").repartition(512, col("id")))).contains("ArrowExchange");
    for (Dataset<Row> plan :
        List.of(
            scan.drop("a").repartition(513, col("id")),
            scan.repartition(4, col("id")),
            rows.drop("a").repartition(4, col("id")))) {
      assertThat(nodeNames(plan)).contains("Exchange");
    }
    inArrow(() -> Weft.share(rows.drop("a").repartition(4, col("id"))).release());
  }

  @Test
  void reportsStocksRowChecksums() {
    inArrow(
        () ->
            assertThat(rowChecksums(session("arrow")))
                .doesNotContain(0L)
                .isEqualTo(stockChecksums));
  }

  private static List<Long> rowChecksums(SparkSession spark) {
    spark.conf().set("spark.sql.shuffle.orderIndependentChecksum.enabled", "true");
    return Stream.of(0, 1)
        .map(
            seed -> {
              Dataset<Row> rows =
                  RandomExchanges.table(spark, seed, folder, /* flat= */ true)
                      .repartition(5, col("id"));
              rows.queryExecution().toRdd().count();
              int shuffleId = spark.sparkContext().newShuffleId() - 1;
              var tracker = (MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker();
              long checksum =
                  tracker.shuffleStatuses().apply(shuffleId).mapStatuses()[0].checksumValue();
              Reference.reachabilityFence(rows);
              return checksum;
            })
        .toList();
  }

  @Test
  void explainSaysWhyATypeKeepsItsRows() {
    SparkSession spark = session("arrow");
    spark.conf().set("spark.sql.geospatial.enabled", true);
    String point = "0101000000000000000000F03F0000000000000040";
    Dataset<Row> shapes =
        spark
            .sql(
                "SELECT id, array(st_geomfromwkb(unhex(if(id < 0, '', '"
                    + point
                    + "')))) g FROM range(9)")
            .repartition(2, col("id"));
    assertThat(shapes.queryExecution().simpleString())
        .contains("Exchange (rows, since Weft does not carry array as Arrow)");
    long before = cluster.report().shuffle().arrowBytes();
    cluster
        .traffic(() -> assertThat(shapes.queryExecution().toRdd().count()).isEqualTo(9))
        .assertInMemory("shm");
    assertThat(cluster.report().shuffle().arrowBytes()).isEqualTo(before);
  }

  @Test
  void aBadValueInASessionNamesTheSetting() {
    assertThatThrownBy(() -> session("columns").range(9).repartition(2).count())
        .hasMessageContaining(
            "spark.weft.exchange is 'columns'. It must be one of auto, rows, arrow");
  }

  @Test
  void stoppingEarlyKillsNoExecutorAndLeaksNothing() {
    Set<Long> executors = cluster.executorPids();
    cluster.removeAllShuffles();
    awaitIdling().until(() -> cluster.leases() == 0);
    long idle = cluster.heapBytesInUse();
    Dataset<Row> rows =
        session("arrow")
            .range(0, 400_000, 1, 2)
            .selectExpr("id", "md5(string(id)) AS s")
            .repartition(2, col("id"));
    inArrow(
        () -> {
          assertThat(rows.limit(5).collectAsList()).hasSize(5);
          assertThat(
                  rows.javaRDD()
                      .pipe(List.of("sh", "-c", "echo early; sleep 1; cat >/dev/null"))
                      .take(1))
              .containsExactly("early");
          assertThat(rows.queryExecution().toRdd().toJavaRDD().first().getString(1)).hasSize(32);
        });
    cluster.removeAllShuffles();
    awaitIdling().until(() -> cluster.heapBytesInUse() <= idle);
    assertThat(cluster.executorPids()).isEqualTo(executors);
  }

  @Test
  void aReaderThatAThreadOpensAfterItsTaskHoldsNothing(@TempDir Path folder) throws Exception {
    Gate gate = new Gate(folder.toString());
    // Coalescing puts off the reader until the first row is asked for.
    session("arrow")
        .range(0, 1000, 1, 2)
        .repartition(2, col("id"))
        .queryExecution()
        .toRdd()
        .toJavaRDD()
        .coalesce(1)
        .foreachPartition(
            rows -> {
              TaskContext task = TaskContext.get();
              new Thread(
                      () -> {
                        while (!task.isCompleted()) {
                          LockSupport.parkNanos(1_000_000);
                        }
                        if (rows.hasNext()) {
                          new File(gate.folder(), "waiting").mkdir();
                        }
                      })
                  .start();
            });
    gate.awaitTasks(1);

    awaitIdling().until(() -> cluster.leases() == 0);
  }
}

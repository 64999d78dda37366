package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.arrow.BatchUnavailableException;
import io.weft.arrow.testing.SampleBatches;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Greedy;
import io.weft.spark.testing.RandomTable;
import io.weft.spark.testing.TaskLog;
import io.weft.spark.testing.Traffic;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Observation;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.util.TaskCompletionListener;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Readers divide a table's rows by position, so a recomputed partition must be as it was. */
@Timeout(240)
class RecomputedTableIT {
  private static Cluster cluster;

  @BeforeAll
  static void start() {
    cluster =
        Cluster.weft(
            "spark.task.maxFailures=2",
            "spark.shuffle.io.maxRetries=0",
            "spark.buffer.pageSize=1m");
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  @AfterEach
  void release() {
    Weft.releaseAll();
    cluster.spark.sql("RESET");
  }

  private static List<String> rest(ArrowReader reader) throws IOException {
    List<String> batches = new ArrayList<>();
    while (reader.loadNextBatch()) {
      batches.add(SampleBatches.values(reader.getVectorSchemaRoot()).toString());
    }
    return batches;
  }

  private static List<String> read(SharedTable table) throws IOException {
    try (ArrowReader reader = table.open()) {
      return rest(reader);
    }
  }

  /** Leaves nothing but the lineage. */
  private static void loseEverything() {
    for (int rddId : cluster.context.getPersistentRDDs().keySet()) {
      SparkEnv.get().blockManager().master().removeRdd(rddId, true);
    }
    cluster.removeAllShuffles();
  }

  @ParameterizedTest
  @CsvSource({"true, rows, true", "true, arrow, true", "false, rows, true", "false, rows, false"})
  void shuffledRowsComeBackInTheSameOrder(boolean carried, String exchange, boolean adaptive)
      throws IOException {
    cluster.spark.conf().set("spark.weft.shuffle.enabled", carried);
    cluster.spark.conf().set("spark.weft.exchange", exchange);
    cluster.spark.conf().set("spark.sql.adaptive.enabled", adaptive);
    Dataset<Row> ids = cluster.spark.range(0, 20_000, 1, 6).toDF();
    List<SharedTable> tables = new ArrayList<>();
    Traffic traffic =
        cluster.traffic(
            () -> {
              tables.add(
                  Weft.share(
                      ids.repartition(3, ids.col("id"))
                          .withColumn("r", functions.rand(1))
                          .repartition(2)));
              tables.add(
                  Weft.share(
                      ids.groupBy(ids.col("id").mod(999)).agg(functions.collect_list("id"))));
              for (int seed = 0; seed < 3; seed++) {
                tables.add(
                    Weft.share(
                        RandomTable.of(seed, /* storable= */ true)
                            .frame(cluster.spark, 4, 200)
                            .repartition(2)));
              }
            });
    List<List<String>> before = new ArrayList<>();
    for (SharedTable table : tables) {
      before.add(read(table));
    }

    loseEverything();

    assertThat(carried ? traffic.stock() : traffic.heap()).isZero();
    for (int i = 0; i < tables.size(); i++) {
      assertThat(read(tables.get(i))).isNotEmpty().isEqualTo(before.get(i));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT k, count(*), sum(id) FROM t GROUP BY k",
        "SELECT DISTINCT k FROM t",
        "SELECT k, sum(1 / (id + 0.1d)), first(id) FROM t GROUP BY k",
        "SELECT k, collect_list(id) FROM t GROUP BY k",
        "SELECT id, k % 9 AS g FROM t SORT BY g"
      })
  void rowsComeBackTheSameWhenMemoryIsShortInOneRunOnly(String query, @TempDir Path folder)
      throws IOException {
    File flag = folder.resolve("short").toFile();
    UDF1<Long, Long> press =
        id -> {
          TaskContext task = TaskContext.get();
          if (id == 1000 && flag.exists()) {
            Greedy greedy = Greedy.takeAllMemory(task);
            // Enough to go on with, but not for all of the groups.
            greedy.freeMemory(Math.min(greedy.getUsed(), 6 << 20));
            task.addTaskCompletionListener((TaskCompletionListener) ended -> greedy.release());
          }
          return id;
        };
    cluster.spark.udf().register("press", press, DataTypes.LongType);
    cluster
        .spark
        .range(0, 300_000, 1, 2)
        .repartition(1)
        .selectExpr("press(id) AS id")
        .selectExpr("id", "pmod(hash(id), 200000) AS k")
        .createOrReplaceTempView("t");
    SharedTable table = Weft.share(cluster.spark.sql(query));
    int before = read(table).hashCode();

    loseEverything();
    assertThat(flag.createNewFile()).isTrue();

    try (TaskLog tasks = new TaskLog(cluster)) {
      assertThat(read(table).hashCode()).isEqualTo(before);
      assertThat(tasks.sum(TaskMetrics::diskBytesSpilled)).isPositive();
    }
  }

  @Test
  void aQueryThatIsNotDeterministicThrows() throws IOException {
    SharedTable table =
        Weft.share(
            cluster
                .spark
                .range(0, 100, 1, 1)
                .selectExpr("reflect('java.lang.System', 'nanoTime')"));
    assertThat(read(table)).hasSize(1);

    loseEverything();

    assertThatThrownBy(() -> read(table))
        .isInstanceOf(BatchUnavailableException.class)
        .hasMessageContaining("not deterministic");
    assertThat(table.toDataFrame().count()).isEqualTo(100);
  }

  /** The tasks hold every core that there is, and are in the middle of a partition. */
  @Test
  void readersGoOnWhenAnExecutorIsLost(@TempDir Path folder) throws Exception {
    Dataset<Long> ids = cluster.spark.range(0, 800_000, 1, 4);
    SharedTable table = Weft.share(ids.repartition(4, ids.col("id")));
    List<String> before = read(table);
    List<ArrowReader> begun = new ArrayList<>();
    for (int partition = 0; partition < 4; partition++) {
      begun.add(table.partition(partition).open());
      begun.get(partition).loadNextBatch();
    }
    Gate gate = new Gate(folder.toString());
    long victim = cluster.executorPids().iterator().next();
    Future<List<Integer>> job =
        cluster
            .context
            .parallelize(List.of(0, 1, 2, 3), 4)
            .map(
                task -> {
                  gate.pass();
                  return read(table).hashCode();
                })
            .collectAsync();
    gate.awaitTasks(2);

    cluster.kill(victim);
    gate.open();

    assertThat(job.get()).containsOnly(before.hashCode());
    List<String> after = new ArrayList<>();
    for (ArrowReader reader : begun) {
      after.add(SampleBatches.values(reader.getVectorSchemaRoot()).toString());
      after.addAll(rest(reader));
      reader.close();
    }
    assertThat(before).hasSizeGreaterThan(4);
    assertThat(after.hashCode()).isEqualTo(before.hashCode());
  }

  @Test
  void sharingIsAnActionToAnObservation() throws InterruptedException {
    Observation observation = new Observation();

    Weft.share(
        cluster
            .spark
            .range(0, 100, 1, 2)
            .observe(observation, functions.sum("id").as("sum"))
            .repartition(3));

    assertThat(observation.getAsJava()).containsEntry("sum", 4950L);
  }
}

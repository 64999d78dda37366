package io.weft.spark;

import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.testing.Footprint;
import io.weft.spark.share.table.SharedTableScan;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Plans;
import io.weft.spark.testing.TaskLog;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.exchange.ReusedExchangeExec;
import org.apache.spark.sql.test.ExamplePoint;
import org.apache.spark.sql.test.ExamplePointUDT;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tables on two executors, under the strictest serializer and with no registrator. */
@Timeout(300)
class SharedTableIT {
  private static Cluster cluster;

  @BeforeAll
  static void start() {
    cluster =
        Cluster.weft(
            "spark.weft.heap.size=32m",
            "spark.serializer=org.apache.spark.serializer.KryoSerializer",
            "spark.kryo.registrationRequired=true");
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  @AfterEach
  void nothingLeaks() {
    cluster.removeAllShuffles();
    cluster.awaitNothingHeld();
  }

  /** Counts each row that is computed. */
  private static Dataset<Row> numbers(long count, int partitions, LongAccumulator computed) {
    return cluster
        .spark
        .range(0, count, 1, partitions)
        .filter(
            (org.apache.spark.api.java.function.FilterFunction<Long>)
                n -> {
                  computed.add(1);
                  return true;
                })
        .selectExpr("id", "concat('row-', id) AS text", "id % 10 AS digit");
  }

  private static Dataset<Row> numbers(long count, int partitions) {
    return numbers(count, partitions, cluster.spark.sparkContext().longAccumulator());
  }

  private static long sumOfIds(SharedTable table) throws IOException {
    long sum = 0;
    try (ArrowReader reader = table.select("id").open()) {
      VectorSchemaRoot root = reader.getVectorSchemaRoot();
      while (reader.loadNextBatch()) {
        for (int row = 0; row < root.getRowCount(); row++) {
          sum += ((BigIntVector) root.getVector(0)).get(row);
        }
      }
    }
    return sum;
  }

  private static String shown(Dataset<Row> rows) {
    return ((org.apache.spark.sql.classic.Dataset<Row>) rows).showString(20, 0, false);
  }

  private static Row digest(Dataset<Row> rows) {
    return rows.selectExpr("count(*)", "sum(hash(*))").head();
  }

  @Test
  void isComputedOnceAndReadInPlaceWhereItLies() throws IOException {
    LongAccumulator computed = cluster.spark.sparkContext().longAccumulator();
    SharedTable table = Weft.share(numbers(400_000, 4, computed));
    assertThat(cluster.heapBytesInUse()).isBetween(400_000L * 28, 400_000L * 32);
    try (TaskLog tasks = new TaskLog(cluster)) {
      Dataset<Row> pruned = table.toDataFrame().where("digit = 3").select("text");
      assertThat(pruned.collectAsList())
          .isEqualTo(numbers(400_000, 4).where("digit = 3").select("text").collectAsList());
      SparkPlan scan =
          Plans.nodes(pruned).stream()
              .filter(SharedTableScan.class::isInstance)
              .findAny()
              .orElseThrow();
      assertThat(scan.supportsColumnar()).isTrue();
      assertThat(scan.schema().fieldNames()).containsExactly("text", "digit");
      assertThat(scan.metrics().apply("numOutputRows").value()).isEqualTo(400_000);
      assertThat(tasks.localities().subList(0, 4)).containsOnly("PROCESS_LOCAL");
    }
    JavaRDD<Boolean> inPlace =
        table
            .batches()
            .map(root -> Footprint.isInView(root.getVector(0).getDataBuffer().memoryAddress()));
    assertThat(cluster.spark.sparkContext().getPreferredLocs(inPlace.rdd(), 3).head().toString())
        .startsWith("executor_");
    assertThat(inPlace.collect()).containsOnly(true);
    long total = 399_999L * 400_000 / 2;
    assertThat(cluster.onEachExecutor(() -> sumOfIds(table))).containsOnly(total);
    assertThat(sumOfIds(table)).isEqualTo(total);
    assertThat(sumOfIds(table.partition(0))).isEqualTo(99_999L * 100_000 / 2);
    assertThat(table.partition(3).select("digit", "id").toDataFrame().head())
        .isEqualTo(RowFactory.create(0L, 300_000L));
    assertThat(table.select().toDataFrame().count()).isEqualTo(400_000);
    assertThat(computed.value()).isEqualTo(400_000);

    assertThatThrownBy(() -> table.select("txet")).hasMessageContaining("no column 'txet'");
    assertThatThrownBy(() -> table.partition(4)).hasMessageContaining("no partition 4");
    assertThatThrownBy(() -> cluster.onEachExecutor(() -> table.toDataFrame().count()))
        .hasMessageContaining("only the driver");
    Dataset<Row> kept = table.toDataFrame();
    table.release();
    table.release();
    assertThatThrownBy(kept::count).hasStackTraceContaining("was released");
    assertThatThrownBy(() -> cluster.onEachExecutor(() -> sumOfIds(table)))
        .hasMessageContaining("was released");
  }

  @Test
  void joinsItselfWithoutMixingUpColumns() {
    SharedTable table = Weft.share(numbers(1000, 2));
    Function<Dataset<Row>, Dataset<Row>> query =
        rows ->
            rows.selectExpr("id AS k")
                .repartition(col("k"))
                .union(rows.selectExpr("digit").repartition(col("digit")))
                .union(rows.selectExpr("id AS k").repartition(col("k")))
                .join(rows.as("other"), col("k").equalTo(col("other.id")));
    Dataset<Row> shared = query.apply(table.toDataFrame());
    assertThat(shared.collectAsList())
        .containsExactlyInAnyOrderElementsOf(query.apply(numbers(1000, 2)).collectAsList());
    assertThat(Plans.nodes(shared)).anyMatch(ReusedExchangeExec.class::isInstance);
    table.release();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void everyTypeComesBack(boolean generatedCode) {
    cluster.spark.conf().set("spark.sql.codegen.wholeStage", generatedCode);
    List<Dataset<Row>> frames = new ArrayList<>();
    List<String> columns =
        new ArrayList<>(
            List.of(
                "NULL",
                "array(NULL)",
                "parse_json('{\"a\":[1]}')",
                "'a' COLLATE UTF8_LCASE",
                "named_struct('a', 1, 'a', 'x')"));
    SqlScenario.AWKWARD_VALUES
        .lines()
        .forEach(values -> columns.add("get(array(" + values + "), int(id))"));
    frames.add(cluster.spark.range(0, 12, 1, 2).selectExpr(columns.toArray(String[]::new)));
    frames.add(cluster.spark.range(3).selectExpr("id AS twin", "-id AS twin"));
    frames.add(cluster.spark.range(0).toDF());
    frames.add(cluster.spark.emptyDataFrame());
    frames.add(cluster.spark.range(5).select());
    frames.add(
        cluster.spark.createDataFrame(
            List.of(RowFactory.create(new ExamplePoint(1, 2))),
            new StructType().add("p", new ExamplePointUDT())));
    try {
      for (Dataset<Row> frame : frames) {
        SharedTable table = Weft.share(frame);
        assertThat(table.toDataFrame().schema()).isEqualTo(frame.schema());
        assertThat(shown(table.toDataFrame())).isEqualTo(shown(frame));
        table.release();
      }
    } finally {
      cluster.spark.conf().unset("spark.sql.codegen.wholeStage");
    }
  }

  @Test
  void mayBeLargerThanTheHeaps() {
    LongAccumulator computed = cluster.spark.sparkContext().longAccumulator();
    SharedTable table = Weft.share(numbers(3_000_000, 6, computed));
    assertThat(cluster.heapBytesInUse()).isBetween(16L << 20, 48L << 20);
    assertThat(cluster.report().fallbacks())
        .anyMatch(fallback -> fallback.what().contains("shared table"));
    assertThat(digest(table.toDataFrame())).isEqualTo(digest(numbers(3_000_000, 6)));
    assertThat(cluster.onEachExecutor(() -> sumOfIds(table)))
        .containsOnly(2_999_999L * 3_000_000 / 2);
    assertThat(computed.value()).isEqualTo(3_000_000);
    table.release();
  }

  @Test
  void recomputesWhatALostExecutorHeld() {
    LongAccumulator computed = cluster.spark.sparkContext().longAccumulator();
    SharedTable scanned = Weft.share(numbers(8000, 8, computed));
    SharedTable opened = Weft.share(numbers(8000, 8));
    SharedTable shuffled = Weft.share(numbers(8000, 8).repartition(8));
    cluster.kill(cluster.executorPids().iterator().next());
    assertThat(cluster.onEachExecutor(() -> sumOfIds(opened) + sumOfIds(shuffled)))
        .containsOnly(7999L * 8000);
    assertThat(digest(scanned.toDataFrame())).isEqualTo(digest(numbers(8000, 8)));
    assertThat(computed.value()).isBetween(9000L, 15_000L);
    Stream.of(scanned, opened, shuffled).forEach(SharedTable::release);
  }

  @Test
  void aPartitionThatCannotBeRecomputedSaysWhy(@TempDir Path folder) throws IOException {
    Path source = Files.writeString(folder.resolve("source.csv"), "1\n2\n");
    SharedTable table = Weft.share(cluster.spark.read().schema("id long").csv(source.toString()));
    Files.delete(source);
    int rddId = cluster.context.getPersistentRDDs().keySet().iterator().next();
    SparkEnv.get().blockManager().master().removeRdd(rddId, true);
    assertThatThrownBy(() -> sumOfIds(table)).hasMessageContainingAll("is lost", "source.csv");
    table.release();
  }

  @Test
  void isComputedUnderTheSessionsSettings(@TempDir Path folder) throws IOException {
    Path source = Files.writeString(folder.resolve("source.csv"), "2020-1-2 and more\n");
    cluster.spark.conf().set("spark.sql.legacy.timeParserPolicy", "LEGACY");
    try {
      Supplier<Dataset<Row>> dates =
          () ->
              cluster
                  .spark
                  .read()
                  .schema("d date")
                  .option("dateFormat", "yyyy-MM-dd")
                  .csv(source.toString())
                  .repartition(2);
      SharedTable table = Weft.share(dates.get());
      assertThat(table.toDataFrame().head())
          .isEqualTo(dates.get().head())
          .hasToString("[2020-01-02]");
      table.release();
    } finally {
      cluster.spark.conf().unset("spark.sql.legacy.timeParserPolicy");
    }
  }

  /** M10. */
  @Test
  void survivesReadersThatStopEarlyAndAComputationThatFails() {
    Set<Long> pids = cluster.executorPids();
    SharedTable table = Weft.share(numbers(600_000, 2));
    assertThat(table.toDataFrame().limit(3).collectAsList()).hasSize(3);
    for (int round = 0; round < 3; round++) {
      assertThat(table.toDataFrame().toJavaRDD().map(row -> row.getString(1)).pipe("cat").take(2))
          .containsExactly("row-0", "row-1");
    }
    assertThatThrownBy(
            () -> Weft.share(numbers(600_000, 2).selectExpr("text", "assert_true(id < 599999)")))
        .hasMessageContaining("is not true");
    assertThat(cluster.executorPids()).isEqualTo(pids);
    table.release();
  }
}

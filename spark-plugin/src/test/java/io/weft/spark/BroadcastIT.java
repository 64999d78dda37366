package io.weft.spark;

import static io.weft.spark.testing.Idling.awaitIdling;
import static org.apache.spark.sql.functions.broadcast;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.testing.Bytes;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.report.Report;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import java.io.NotSerializableException;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.broadcast.TorrentBroadcast;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.util.ArrowUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Broadcasts from a driver whose heap its two executors map. */
@Timeout(300)
class BroadcastIT {
  private static final int MILLION = 1_000_000;
  private static Cluster cluster;

  @BeforeAll
  static void start() {
    cluster = Cluster.weft("spark.weft.heap.size=256m", "spark.weft.strict=false");
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  /** Whatever a test has not destroyed, the driver's cleaner must. */
  @AfterEach
  void nothingLeaks() {
    awaitIdling()
        .until(
            () -> {
              System.gc();
              return driverBytes() == 0 && cluster.heapBytesInUse() == 0;
            });
  }

  private static long driverBytes() {
    return WeftRuntime.require().fabric().heap().usedBytes();
  }

  private static Broadcast<VectorSchemaRoot> counting(long first, int rows) {
    try (VectorSchemaRoot root = SampleBatches.counting(ArrowUtils.rootAllocator(), first, rows)) {
      return cluster.context.broadcast(root);
    }
  }

  @Test
  void everyKindOfValueArrivesWithNoFile() {
    long spilled = cluster.report().broadcast().spilledBytes();
    BroadcastValues.assertEveryKindArrives(cluster, true);
    assertThat(cluster.report().broadcast().spilledBytes()).isEqualTo(spilled);
    assertThatThrownBy(() -> cluster.context.broadcast(List.of(new byte[MILLION], new Object())))
        .isInstanceOf(NotSerializableException.class);
  }

  @Test
  void smallValuesAndSparksOwnStayWithSpark() {
    Report before = cluster.report();
    Broadcast<List<String>> small = cluster.context.broadcast(List.of("a"));
    Broadcast<Object> none = cluster.context.broadcast(null);
    byte[] inTheTaskBinary = Bytes.random(1, MILLION);
    assertThat(
            cluster.onEachExecutor(
                () -> small.value().size() + inTheTaskBinary.length + " " + none.value()))
        .containsOnly("1000001 null");
    assertThat(cluster.report().broadcast()).isEqualTo(before.broadcast());
    assertThat(cluster.report().fallbacks()).isEqualTo(before.fallbacks());
  }

  @Test
  void aValueThatDoesNotFitGoesSparksWay() {
    long stock = cluster.report().broadcast().stockBytes();
    try (ArrowBuf filler = Weft.allocator().buffer(250L << 20)) {
      Broadcast<long[]> array = cluster.context.broadcast(new long[MILLION]);
      Broadcast<List<long[]>> object = cluster.context.broadcast(List.of(new long[MILLION]));
      Broadcast<VectorSchemaRoot> root = counting(3, MILLION);
      assertThat(List.of(array, object)).allMatch(TorrentBroadcast.class::isInstance);
      assertThat(
              cluster.onEachExecutor(
                  () ->
                      array.value().length == object.value().get(0).length
                          && SampleBatches.counts(root.value(), 3, MILLION)))
          .containsOnly(true);
      assertThat(joined(MILLION).head().getLong(0)).isEqualTo(1000);
      assertThat(driverBytes()).isEqualTo(filler.capacity());
    }
    assertThat(cluster.report().broadcast().stockBytes() - stock).isGreaterThan(40L * MILLION);
    assertThat(cluster.report().fallbacks())
        .anyMatch(
            fallback ->
                fallback
                    .toString()
                    .matches(".*broadcast: it does not fit.*raise spark.weft.heap.size.*"));
  }

  /** M9. */
  @Test
  void destroyWaitsForRunningTasksAndAWriteStaysInItsTask(@TempDir Path folder) throws Exception {
    Broadcast<VectorSchemaRoot> root = counting(0, MILLION);
    cluster.onEachExecutor(
        () -> {
          ((BigIntVector) root.value().getVector(0)).set(5, -1);
          return true;
        });
    Gate gate = new Gate(folder.toString());
    Future<List<Boolean>> intact =
        cluster
            .context
            .parallelize(List.of(0, 1), 2)
            .map(
                task -> {
                  VectorSchemaRoot view = root.value();
                  gate.pass();
                  return SampleBatches.counts(view, 0, MILLION);
                })
            .collectAsync();
    gate.awaitTasks(2);
    VectorSchemaRoot onDriver = root.value();
    root.destroy(true);
    assertThat(driverBytes()).isGreaterThan(8L * MILLION);
    counting(7777, MILLION).destroy(true);
    gate.open();
    assertThat(intact.get()).containsExactly(true, true);
    await().until(() -> driverBytes() == 0);
    assertThatThrownBy(() -> SampleBatches.counts(onDriver, 0, MILLION))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> cluster.onEachExecutor(() -> root.value().getRowCount()))
        .hasStackTraceContaining("after it was destroyed");
  }

  @Test
  void unpersistFreesTheMemoryAndKeepsTheValue() {
    Broadcast<VectorSchemaRoot> root = counting(1, MILLION);
    for (boolean blocking : List.of(true, false, true)) {
      assertThat(cluster.onEachExecutor(() -> SampleBatches.counts(root.value(), 1, MILLION)))
          .containsOnly(true);
      assertThat(driverBytes() + cluster.heapBytesInUse()).isBetween(8L * MILLION, 9L * MILLION);
      root.unpersist(blocking);
      awaitIdling().until(() -> driverBytes() + cluster.heapBytesInUse() == 0);
    }
  }

  /** Its table takes about 50 bytes for each row. */
  private static Dataset<Row> joined(int rows) {
    Dataset<Row> table =
        cluster.spark.range(0, rows, 1, 1).selectExpr("id", "id * 2 AS a", "id * 3 AS b");
    return cluster
        .spark
        .range(0, 1000, 1, 2)
        .join(broadcast(table), "id")
        .where("b - a = id")
        .groupBy()
        .count();
  }

  /** M4. */
  @Test
  @Tag("long")
  void idleTablesMakeWayAndComeBack() {
    Report before = cluster.report();
    List<RDD<InternalRow>> kept = new ArrayList<>();
    for (int query = 0; query < 50; query++) {
      // Few, long rows, since rows cost more time than bytes do.
      String text = "repeat(md5(string(id + " + query + ")), 1313)";
      Dataset<Row> table = cluster.spark.range(0, 1200, 1, 1).selectExpr("id", text + " AS text");
      Dataset<Row> wanted = cluster.spark.range(0, 10, 1, 2).selectExpr("id", text + " AS wanted");
      kept.add(
          wanted
              .join(broadcast(table), "id")
              .where("startswith(text, wanted)")
              .queryExecution()
              .toRdd());
      assertThat(kept.get(query).count()).isEqualTo(10);
    }
    Report.Broadcast after = cluster.report().broadcast();
    assertThat(after.heapBytes() - before.broadcast().heapBytes())
        .isGreaterThan(50L * 50 * MILLION);
    assertThat(after.joinsProbedInPlace() - before.broadcast().joinsProbedInPlace()).isEqualTo(50);
    assertThat(after.stockBytes()).isEqualTo(before.broadcast().stockBytes());
    await().until(() -> driverBytes() <= 128L << 20);
    assertThat(kept.get(0).count()).isEqualTo(10);
    assertThat(cluster.heapBytesInUse())
        .as("one executor's copy of the first")
        .isBetween(50L * MILLION, 55L * MILLION);
    Reference.reachabilityFence(kept);
  }

  /** M10. */
  @Test
  void aPipeThatOutlivesItsTaskKillsNothing() {
    Set<Long> pids = cluster.executorPids();
    for (int round = 0; round < 3; round++) {
      Dataset<Row> table =
          cluster.spark.range(50_000).selectExpr("string(id) AS k", "md5(string(id)) AS v");
      Dataset<Row> rows =
          cluster
              .spark
              .range(0, 100L * MILLION, 1, 2)
              .selectExpr("string(id % 50000) AS k")
              .join(broadcast(table), "k");
      assertThat(rows.toJavaRDD().map(row -> row.getString(0)).pipe("cat").take(2))
          .containsExactly("0", "1");
    }
    assertThat(cluster.executorPids()).isEqualTo(pids);
  }
}

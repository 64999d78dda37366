package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.arrow.SharedBatch;
import io.weft.fabric.Team;
import io.weft.fabric.testing.Footprint;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Plans;
import io.weft.spark.testing.Traffic;
import java.util.List;
import java.util.Map;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import scala.Tuple2;

/** Runs against every Spark that has a runtime jar, and covers each call through its shim. */
@Tag("long")
class SparkVersionIT {
  @Test
  void shufflesRowsAndRecordsOnTwoProcesses() {
    Map<String, Object> records;
    List<String> rows;
    try (Cluster stock = Cluster.stock()) {
      records = RddScenarios.run(stock.context);
      rows = SqlScenario.LIMIT_JOIN_AND_AGGREGATE.run(stock.spark);
    }
    try (Cluster cluster =
        Cluster.weft(
            "spark.shuffle.manager=io.weft.spark.WeftShuffleManager",
            "spark.executor.extraClassPath=" + System.getProperty("weft.jar"))) {
      cluster
          .traffic(
              () -> {
                assertThat(RddScenarios.run(cluster.context)).isEqualTo(records);
                for (String exchange : List.of("rows", "arrow")) {
                  SparkSession spark = cluster.spark.newSession();
                  spark.conf().set("spark.weft.exchange", exchange);
                  assertThat(SqlScenario.LIMIT_JOIN_AND_AGGREGATE.run(spark)).isEqualTo(rows);
                }
              })
          .assertInMemory("shm");
      assertThat(cluster.report().shuffle().readInPlaceBytes()).isPositive();
    }
  }

  @Test
  void probesJoinTablesInPlace() {
    List<String> expected;
    try (Cluster stock = Cluster.stock()) {
      expected =
          BroadcastJoins.ofKeys(
              stock.spark,
              1,
              List.of(BroadcastJoins.SPARSE, BroadcastJoins.DENSE, BroadcastJoins.TEXT));
    }
    try (Cluster cluster = Cluster.weft("spark.weft.shuffle.enabled=false")) {
      assertThat(
              BroadcastJoins.ofKeys(
                  cluster.spark,
                  1,
                  List.of(BroadcastJoins.SPARSE, BroadcastJoins.DENSE, BroadcastJoins.TEXT)))
          .isEqualTo(expected);
      Broadcast<long[]> array = cluster.context.broadcast(new long[1 << 20]);
      array.unpersist(true);
      assertThat(cluster.onEachExecutor(() -> array.value().length)).containsOnly(1 << 20);
      assertThat(cluster.report().broadcast().joinsProbedInPlace()).isPositive();
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }

  @Test
  void sharesBatchesAndTablesAndFormsTeams() {
    try (Cluster cluster =
        Cluster.weft(
            "spark.shuffle.manager=io.weft.spark.WeftShuffleManager",
            "spark.executor.extraClassPath=" + System.getProperty("weft.jar"))) {
      Dataset<Row> rows =
          cluster.spark.range(0, 1000, 1, 3).selectExpr("id", "array(string(id)) s");
      SharedTable table = Weft.share(rows);
      Dataset<Row> scan = table.toDataFrame().where("id % 7 = 0").select("s");
      assertThat(scan.collectAsList())
          .isEqualTo(rows.where("id % 7 = 0").select("s").collectAsList());
      assertThat(Plans.nodes(scan)).anyMatch(SparkPlan::supportsColumnar);
      List<SharedBatch> batches =
          Weft.exchange(table.select("id").batches().mapToPair(root -> new Tuple2<>(0, root)), 1)
              .map(Weft::share)
              .collect();
      assertThat(batches.stream().mapToInt(SharedBatch::rowCount).sum()).isEqualTo(1000);
      SharedBatch batch = batches.get(0);
      assertThat(
              cluster.onEachExecutor(
                  () -> {
                    try (Team team = Weft.team();
                        ArrowArray array = ArrowArray.allocateNew(Weft.allocator());
                        ArrowSchema schema = ArrowSchema.allocateNew(Weft.allocator());
                        ArrowReader reader = table.open()) {
                      team.barrier();
                      batch.exportTo(array, schema);
                      try (VectorSchemaRoot view =
                          Data.importVectorSchemaRoot(Weft.allocator(), array, schema, null)) {
                        return reader.loadNextBatch()
                            && Footprint.isInView(
                                view.getVector(0).getDataBuffer().memoryAddress());
                      }
                    }
                  }))
          .containsExactly(true, true);
    }
  }

  @Test
  void theOneFlagWorksOrSaysWhatIsMissing() {
    try (Cluster cluster = Cluster.weft("spark.master=local[2]", "spark.weft.strict=false")) {
      Traffic traffic =
          cluster.traffic(() -> Payloads.checksum(Payloads.shuffled(cluster, 1, 2, 2)));
      if (cluster.spark.version().startsWith("3.")) {
        assertThat(traffic.stock()).isPositive();
        assertThat(cluster.report().fallbacks().get(0).remedy())
            .contains("spark.shuffle.manager=", "spark.executor.extraClassPath");
      } else {
        traffic.assertInMemory("shm");
      }
    }
  }
}

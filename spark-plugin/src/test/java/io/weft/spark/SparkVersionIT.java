package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Traffic;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Runs against every Spark that has a runtime jar, and covers each call through its shim. */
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
                assertThat(SqlScenario.LIMIT_JOIN_AND_AGGREGATE.run(cluster.spark)).isEqualTo(rows);
              })
          .assertInMemory("shm");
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

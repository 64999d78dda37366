package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.testing.Cluster;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Broadcast joins against stock Spark's: the same rows in the same order, and the same plans. */
@Timeout(400)
class BroadcastJoinIT {
  @TempDir static Path folder;

  private static Path partitioned;
  private static List<String> ofKeys;
  private static List<String> ofEveryType;
  private static List<String> pruned;

  @BeforeAll
  static void runStock() {
    partitioned = folder.resolve("facts");
    try (Cluster stock = Cluster.stock()) {
      BroadcastJoins.writePartitioned(stock.spark, partitioned);
      ofKeys = BroadcastJoins.ofKeys(stock.spark, 7, BroadcastJoins.EVERY_KEY);
      ofEveryType = BroadcastJoins.ofEveryType(stock.spark);
      pruned = BroadcastJoins.thatPruneAndReuse(stock.spark, partitioned);
    }
    assertThat(ofKeys).allMatch(line -> line.contains("BroadcastHashJoin"));
    assertThat(pruned.subList(0, 3)).allMatch(line -> line.matches(".*files=[1-6]\\b.*"));
    assertThat(pruned.get(3)).contains("ReusedExchange");
  }

  @Test
  void probedInPlace() {
    try (Cluster cluster = Cluster.weft()) {
      assertThat(BroadcastJoins.ofKeys(cluster.spark, 7, BroadcastJoins.EVERY_KEY))
          .isEqualTo(ofKeys);
      assertThat(cluster.report().broadcast().joinsProbedInPlace()).isEqualTo(ofKeys.size());
      assertThat(BroadcastJoins.ofEveryType(cluster.spark)).isEqualTo(ofEveryType);
      assertThat(BroadcastJoins.thatPruneAndReuse(cluster.spark, partitioned)).isEqualTo(pruned);
      // Pruning reads the keys on the driver, and must not pin the table there.
      await()
          .atMost(Duration.ofSeconds(2))
          .until(() -> WeftRuntime.require().leases().grantedCount() == 0);
      assertThat(
              cluster.report().broadcast().spilledBytes()
                  + cluster.report().broadcast().stockBytes())
          .isZero();
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }

  @Test
  @Tag("long")
  void copiedWhereNothingCanBeMapped() {
    try (Cluster cluster =
        Cluster.weft(
            "spark.weft.transports=spark",
            "spark.io.encryption.enabled=true",
            "spark.weft.shuffle.enabled=false",
            "spark.serializer=org.apache.spark.serializer.KryoSerializer",
            // Stock Spark forgets to register this one.
            "spark.kryo.classesToRegister=org.apache.spark.sql.execution.joins.HashedRelationWithAllNullKeys$",
            "spark.kryo.registrationRequired=true")) {
      assertThat(BroadcastJoins.ofEveryType(cluster.spark)).isEqualTo(ofEveryType);
      assertThat(BroadcastJoins.thatPruneAndReuse(cluster.spark, partitioned)).isEqualTo(pruned);
      BroadcastValues.assertEveryKindArrives(cluster, false);
      assertThat(cluster.report().broadcast().spilledBytes()).isPositive();
      assertThat(cluster.report().broadcast().joinsProbedInPlace()).isZero();
    }
  }
}

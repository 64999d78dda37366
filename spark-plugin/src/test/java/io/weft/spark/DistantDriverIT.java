package io.weft.spark;

import static io.weft.spark.testing.Idling.awaitIdling;
import static org.apache.spark.sql.functions.broadcast;
import static org.assertj.core.api.Assertions.assertThat;

import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.testing.Footprint;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.testing.Cluster;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.util.ArrowUtils;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.BroadcastBlockId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * The executors share memory with each other but not with the driver, as when that is on another
 * host.
 */
@Timeout(300)
@Tag("long")
class DistantDriverIT {
  private static final int ROWS = 3_000_000;

  /** Runs after Weft has started on the driver, so it changes only the executors. */
  public static final class ShmOnExecutors implements SparkPlugin {
    @Override
    public DriverPlugin driverPlugin() {
      return new DriverPlugin() {
        @Override
        public Map<String, String> init(SparkContext spark, PluginContext context) {
          spark.conf().set("spark.weft.transports", "shm,spark");
          return Map.of();
        }
      };
    }

    @Override
    public ExecutorPlugin executorPlugin() {
      return null;
    }
  }

  @Test
  void oneExecutorFetchesForTheHostAndMayBeLost() {
    try (Cluster cluster =
            Cluster.weft(
                "spark.weft.transports=spark",
                "spark.plugins=io.weft.spark.WeftPlugin," + ShmOnExecutors.class.getName());
        VectorSchemaRoot root = SampleBatches.counting(ArrowUtils.rootAllocator(), 9, ROWS)) {
      Broadcast<VectorSchemaRoot> shared = cluster.context.broadcast(root);
      for (int round = 0; round < 2; round++) {
        assertThat(
                cluster.onEachExecutor(
                    () ->
                        SampleBatches.counts(shared.value(), 9, ROWS)
                            && Footprint.isInView(
                                shared.value().getVector(0).getDataBuffer().memoryAddress())))
            .containsOnly(true);
        List<long[]> holders =
            cluster
                .onEachExecutor(
                    () ->
                        new long[] {
                          ProcessHandle.current().pid(),
                          WeftRuntime.require().fabric().heap().usedBytes()
                        })
                .stream()
                .filter(process -> process[1] > 0)
                .toList();
        assertThat(holders).hasSize(1);
        assertThat(holders.get(0)[1]).isBetween(8L * ROWS, 9L * ROWS);
        if (round == 0) {
          BlockManagerId driver = SparkEnv.get().blockManager().blockManagerId();
          assertThat(
                  SparkEnv.get()
                      .blockManager()
                      .master()
                      .getLocations(new BroadcastBlockId(shared.id(), "piece0"))
                      .exists(holder -> !holder.equals(driver)))
              .as("the host serves its pieces to others")
              .isTrue();
          cluster.kill(holders.get(0)[0]);
        }
      }
      shared.destroy(true);
      awaitIdling().until(() -> cluster.heapBytesInUse() == 0);

      BroadcastValues.assertEveryKindArrives(cluster, true);
      Dataset<Row> table = cluster.spark.range(1000).selectExpr("string(id * 2) AS k");
      assertThat(
              cluster
                  .spark
                  .range(0, 1000, 1, 4)
                  .selectExpr("string(id) AS k")
                  .join(broadcast(table), "k")
                  .count())
          .isEqualTo(500);
      assertThat(cluster.report().broadcast().joinsProbedInPlace()).isEqualTo(1);
    }
  }
}

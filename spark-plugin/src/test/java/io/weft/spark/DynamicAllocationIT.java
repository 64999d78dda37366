package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.arrow.SharedBatch;
import io.weft.arrow.testing.SampleBatches;
import io.weft.spark.testing.Cluster;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A batch has no lineage, so its executor must stay for as long as it does. */
@Timeout(120)
@Tag("long")
class DynamicAllocationIT {
  @Test
  void anExecutorStaysUntilItsBatchIsReleased() {
    try (Cluster cluster =
        Cluster.weft(
            "spark.executor.instances=2",
            "spark.dynamicAllocation.enabled=true",
            "spark.dynamicAllocation.executorIdleTimeout=8s")) {
      SharedBatch batch =
          cluster
              .context
              .parallelize(List.of(0), 1)
              .map(task -> Weft.share(SampleBatches.counting(Weft.allocator(), 0, 10)))
              .first();

      await()
          .atMost(Duration.ofSeconds(40))
          .during(Duration.ofSeconds(5))
          .until(cluster::executorIds, Set.of(batch.executorId())::equals);
      try (VectorSchemaRoot view = batch.open()) {
        assertThat(SampleBatches.counts(view, 0, 10)).isTrue();
      }

      batch.release();
      await().atMost(Duration.ofSeconds(30)).until(cluster::executorIds, Set::isEmpty);
    }
  }
}

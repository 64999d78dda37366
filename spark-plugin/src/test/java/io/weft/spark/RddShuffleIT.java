package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.TaskLog;
import java.util.Map;
import org.apache.spark.serializer.KryoSerializer;
import org.junit.jupiter.api.Test;

/** RDD shuffles under each serializer, with Spark's sorters and maps made to spill. */
class RddShuffleIT {
  private static final String SPILL_OFTEN =
      "spark.shuffle.spill.numElementsForceSpillThreshold=1500";

  @Test
  void javaSerialization() {
    assertStocksResults(SPILL_OFTEN);
  }

  @Test
  void kryoWithRequiredRegistrationAndTheJobsOwnRegistrator() {
    assertStocksResults(
        SPILL_OFTEN,
        "spark.serializer=" + KryoSerializer.class.getName(),
        "spark.kryo.registrationRequired=true",
        "spark.kryo.registrator=" + RddScenarios.Registrator.class.getName());
  }

  private static void assertStocksResults(String... settings) {
    Map<String, Object> expected;
    long recordsWritten;
    try (Cluster stock = Cluster.stock(settings);
        TaskLog tasks = new TaskLog(stock)) {
      expected = RddScenarios.run(stock.context);
      recordsWritten = tasks.sum(task -> task.shuffleWriteMetrics().recordsWritten());
    }
    try (Cluster cluster = Cluster.weft(settings);
        TaskLog tasks = new TaskLog(cluster)) {
      cluster
          .traffic(
              () ->
                  RddScenarios.run(cluster.context)
                      .forEach(
                          (job, result) -> assertThat(result).as(job).isEqualTo(expected.get(job))))
          .assertInMemory("shm");
      assertThat(tasks.sum(task -> task.shuffleWriteMetrics().recordsWritten()))
          .isEqualTo(recordsWritten);
      assertThat(tasks.sum(task -> task.shuffleReadMetrics().recordsRead()))
          .isEqualTo(recordsWritten);
      assertThat(tasks.sum(task -> task.diskBytesSpilled())).isPositive();
    }
  }
}

package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Testbed;
import io.weft.testbed.Standalone;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** W7: two attempts of one map task both write their output, and the first one ends last. */
@Timeout(180)
@Tag("long")
class AttemptsIT {
  private static final int MAPS = 4;
  private static final int RECORDS = 20_000;

  @ParameterizedTest(name = "by speculation: {0}")
  @ValueSource(booleans = {false, true})
  void onlyTheRegisteredAttemptIsReadAndBothAreFreed(boolean speculation, @TempDir Path folder)
      throws Exception {
    // Spark speculates only on another host.
    try (Standalone hosts = Standalone.ofTwoHosts(Testbed.sparkHome(), folder, 1);
        Cluster cluster =
            Testbed.weft(
                hosts,
                2,
                "spark.speculation=" + speculation,
                "spark.speculation.quantile=0.5",
                "spark.locality.wait=0",
                "spark.speculation.efficiency.enabled=false",
                "spark.weft.heap.size=64m")) {
      Gate gate = new Gate(Files.createDirectory(folder.resolve("gate")).toString());
      JavaPairRDD<Integer, byte[]> parent = Payloads.shuffled(cluster, 1, 2, MAPS);
      int parentId = shuffleId(parent);
      JavaPairRDD<Integer, Long> shuffled =
          parent
              .mapPartitionsToPair(
                  unused -> {
                    TaskContext task = TaskContext.get();
                    if (task.stageAttemptNumber() + task.attemptNumber() == 0) {
                      if (task.partitionId() == 0) {
                        outlastAKill(gate);
                      } else if (!speculation) {
                        throw new MetadataFetchFailedException(
                            parentId, task.partitionId(), "forces a retry");
                      }
                    }
                    return IntStream.range(0, RECORDS)
                        .mapToObj(key -> new Tuple2<>(key, task.taskAttemptId()))
                        .iterator();
                  })
              .partitionBy(new HashPartitioner(3));

      assertReadsTheRegisteredAttempts(cluster, shuffled);
      gate.open();
      // This runs a barrier stage, which needs the straggler's core and so waits for its end.
      assertThat(cluster.heapBytesInUse()).isGreaterThan((MAPS + 1L) * RECORDS * 12);
      assertReadsTheRegisteredAttempts(cluster, shuffled);

      cluster.removeAllShuffles();
      assertThat(cluster.heapBytesInUse()).isZero();
    }
  }

  private static void outlastAKill(Gate gate) throws IOException, InterruptedException {
    try {
      gate.pass();
    } catch (InterruptedException killed) {
      gate.pass();
    }
  }

  private static void assertReadsTheRegisteredAttempts(
      Cluster cluster, JavaPairRDD<Integer, Long> shuffled) {
    var tracker = (MapOutputTrackerMaster) cluster.context.env().mapOutputTracker();
    // Or executors would go by the statuses that they have cached.
    tracker.incrementEpoch();
    List<Long> attempts = shuffled.values().collect();
    assertThat(attempts.stream().collect(Collectors.groupingBy(id -> id, Collectors.counting())))
        .hasSize(MAPS)
        .isEqualTo(
            Arrays.stream(tracker.shuffleStatuses().apply(shuffleId(shuffled)).mapStatuses())
                .collect(Collectors.toMap(MapStatus::mapId, unused -> (long) RECORDS)));
  }

  private static int shuffleId(JavaPairRDD<?, ?> shuffled) {
    return ((ShuffleDependency<?, ?, ?>) shuffled.rdd().dependencies().head()).shuffleId();
  }
}

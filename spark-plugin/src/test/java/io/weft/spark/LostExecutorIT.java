package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.testing.Footprint;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.TaskLog;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An executor dies while its peer reads from it. */
class LostExecutorIT {
  @ParameterizedTest
  @ValueSource(strings = {"shm,spark", "spark"})
  void isAFetchFailureAndARecompute(String transports, @TempDir Path folder) throws Exception {
    try (Cluster cluster =
            Cluster.weft(
                "spark.weft.transports=" + transports,
                "spark.shuffle.reduceLocality.enabled=false");
        TaskLog tasks = new TaskLog(cluster)) {
      List<Long> pids = List.copyOf(cluster.executorPids());
      long idleMappings = Footprint.regionMappings(pids.get(0));
      JavaPairRDD<Integer, byte[]> shuffled = Payloads.shuffled(cluster, 40, 8, 2);
      assertThat(Payloads.checksum(shuffled)).isEqualTo(Payloads.expectedChecksum(40));
      long ownRegions =
          idleMappings
              + cluster
                  .onEachExecutor(() -> new long[] {ProcessHandle.current().pid(), ownRegions()})
                  .stream()
                  .filter(found -> found[0] == pids.get(0))
                  .findAny()
                  .orElseThrow()[1];

      Gate gate = new Gate(folder.toString());
      Future<List<Long>> checksums =
          shuffled.mapPartitions(Payloads.checksumsPausing(gate, 10)).collectAsync();
      gate.awaitTasks(2);
      ProcessHandle.of(pids.get(1)).orElseThrow().destroyForcibly();
      // The survivor lets go of the dead one's memory by itself.
      await().until(() -> Footprint.regionMappings(pids.get(0)) <= ownRegions);
      gate.open();

      assertThat(checksums.get().stream().mapToLong(Long::longValue).sum())
          .isEqualTo(Payloads.expectedChecksum(40));
      assertThat(tasks.fetchFailures())
          .isNotEmpty()
          .anyMatch(message -> message.contains("Weft cannot read from executor"));
      assertThat(cluster.report().shuffle().heapBytes()).isGreaterThan(44_000_000);
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"rows", "arrow"})
  void aRoundRobinThatIsRecomputedDealsEachRowOnce(String exchange, @TempDir Path folder)
      throws Exception {
    try (Cluster cluster = Cluster.weft("spark.weft.exchange=" + exchange);
        TaskLog tasks = new TaskLog(cluster)) {
      long victim = cluster.executorPids().iterator().next();
      Gate gate = new Gate(folder.toString());
      // The filter keeps Spark from merging the two.
      Future<List<Long>> ids =
          cluster
              .spark
              .range(0, 200_000, 1, 6)
              .repartition(7)
              .where("rand(1) + id >= 0")
              .repartition(8)
              .javaRDD()
              .mapPartitionsWithIndex(
                  (index, rows) -> {
                    if (index >= 3 && rows.hasNext()) {
                      gate.pass();
                    }
                    return rows;
                  },
                  false)
              .collectAsync();
      gate.awaitTasks(2);
      cluster.kill(victim);
      gate.open();
      assertThat(
              ids.get().stream()
                  .sorted()
                  .toList()
                  .equals(LongStream.range(0, 200_000).boxed().toList()))
          .isTrue();
      assertThat(tasks.sum(task -> task.shuffleWriteMetrics().recordsWritten()))
          .as("both shuffles were written again in part")
          .isGreaterThan(400_000);
      assertThat(cluster.report().shuffle().readInPlaceBytes() > 0)
          .isEqualTo(exchange.equals("arrow"));
    }
  }

  /** The memory files that this process holds open, less the one that an idle process has. */
  private static long ownRegions() throws IOException {
    long files = 0;
    for (File fd : new File("/proc/self/fd").listFiles()) {
      try {
        files += Files.readSymbolicLink(fd.toPath()).toString().contains("memfd:weft-") ? 1 : 0;
      } catch (NoSuchFileException closedMeanwhile) {
        // Not a region's, which stays open.
      }
    }
    return Math.max(0, files - 1);
  }
}

package io.weft.spark;

import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.report.Report;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.DriverLog;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Tmpfs;
import io.weft.spark.testing.Traffic;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Heaps that are, or become, too small. */
class MemoryPressureIT {
  @TempDir Path folder;

  @Test
  void eightTasksReadABlockWhileItIsSpilledAndItsSpaceRecycled() throws Exception {
    try (Cluster cluster =
        Cluster.weft(
            "spark.master=local-cluster[2,5,1024]",
            "spark.weft.heap.size=24m",
            "spark.locality.wait=0",
            "spark.shuffle.reduceLocality.enabled=false")) {
      JavaPairRDD<Integer, byte[]> block = Payloads.shuffled(cluster, 16, 1, 1);
      Gate gate = new Gate(folder.toString());
      JavaRDD<Long> reader = block.mapPartitions(Payloads.checksumsPausing(gate, 4000));
      Future<List<Long>> checksums =
          Stream.generate(() -> reader)
              .limit(8)
              .reduce(JavaRDD::union)
              .orElseThrow()
              .collectAsync();
      gate.awaitTasks(8);

      assertThat(Payloads.checksum(Payloads.shuffled(cluster, 100, 10, 2)))
          .isEqualTo(Payloads.expectedChecksum(100));
      Report before = cluster.report();
      gate.open();
      assertThat(checksums.get()).hasSize(8).containsOnly(Payloads.expectedChecksum(16));

      // Each reader began in the heap and ended in the file, on the owner and on its peer.
      for (String path : List.of("shm", "disk", "files")) {
        assertThat(cluster.report().readBytes().get(path))
            .as(path)
            .isGreaterThan(before.readBytes().get(path));
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"rows", "arrow"})
  void aReaderGoesOnInTheMiddleOfALongRow(String exchange) throws Exception {
    try (Cluster cluster =
        Cluster.weft(
            "spark.master=local[2]",
            "spark.weft.heap.size=16m",
            // Whose reader copies, and so does not keep the batches from being spilled.
            "spark.weft.transports=opaque",
            "spark.weft.exchange=" + exchange)) {
      Gate gate = new Gate(folder.toString());
      Future<List<Boolean>> intact =
          cluster
              .spark
              .range(0, 80, 1, 1)
              .selectExpr("id", "repeat(string(id), if(id % 2 = 0, 1, 100000)) AS s")
              .repartition(1, col("id"))
              .javaRDD()
              .map(
                  row -> {
                    long id = row.getLong(0);
                    // As rows, this one's frame ends with the start of the next.
                    if (id == 40) {
                      gate.pass();
                    }
                    return row.getString(1).equals(("" + id).repeat(id % 2 == 0 ? 1 : 100_000));
                  })
              .collectAsync();
      gate.awaitTasks(1);
      Payloads.shuffled(cluster, 14, 2, 2).count();

      Report before = cluster.report();
      gate.open();

      assertThat(intact.get()).hasSize(80).containsOnly(true);
      for (String path : List.of("opaque", "disk")) {
        assertThat(cluster.report().readBytes().get(path))
            .as(path)
            .isGreaterThan(before.readBytes().get(path));
      }
    }
  }

  @Test
  void aTmpfsThatAnotherProcessFillsMakesTheJobSpill() throws Exception {
    try (Tmpfs tmpfs = Tmpfs.mount(folder, "64m");
        DriverLog log = new DriverLog();
        Cluster cluster = Cluster.weft("spark.weft.heap.directory=" + folder)) {
      cluster
          .traffic(() -> Payloads.checksum(Payloads.shuffled(cluster, 2, 2, 2)))
          .assertInMemory("shm");
      Set<Long> executors = cluster.executorPids();
      tmpfs.fill();

      Traffic traffic =
          cluster.traffic(
              () ->
                  assertThat(Payloads.checksum(Payloads.shuffled(cluster, 200, 8, 4)))
                      .isEqualTo(Payloads.expectedChecksum(200)));
      assertThat(traffic.spilled()).isGreaterThan(180_000_000);
      assertThat(cluster.executorPids()).isEqualTo(executors);
      assertThat(log.weftWarnings())
          .singleElement()
          .asString()
          .contains(
              folder + " has 0 bytes free of 64.0 MiB",
              "the heap wanted",
              "spark.weft.heap.directory");
    }
  }

  @Test
  @Tag("long")
  void theFiftiethQueryOfALongApplicationStillRunsFromMemory() {
    try (Cluster cluster = Cluster.weft("spark.weft.heap.size=256m")) {
      int rows = 50_000;
      List<Dataset<Long>> kept = new ArrayList<>();
      Traffic last = null;
      for (int query = 1; query <= 50; query++) {
        Dataset<Long> sums =
            cluster
                .spark
                .range(query, query + rows, 1, 2)
                .selectExpr("id", "concat(string(id), ' ', repeat('x', 1000)) AS s")
                .repartition(2, col("id"))
                .mapPartitions(sumOfTexts(), Encoders.LONG());
        kept.add(sums);
        long expected = LongStream.range(query, query + rows).sum();
        last = cluster.traffic(() -> assertThat(total(sums)).isEqualTo(expected));
      }
      assertThat(last.heap()).isGreaterThan(50_000_000);
      assertThat(last.read()).isEqualTo(Map.of("shm", last.heap()));

      Traffic rerun =
          cluster.traffic(
              () ->
                  assertThat(total(kept.get(0))).isEqualTo(LongStream.rangeClosed(1, rows).sum()));
      assertThat(rerun.heap()).as("nothing is recomputed").isZero();
      assertThat(rerun.read()).doesNotContainKey("shm").isNotEmpty();
      assertThat(cluster.report().heap().peakBytes()).isLessThanOrEqualTo(256 << 20);
    }
  }

  private static MapPartitionsFunction<Row, Long> sumOfTexts() {
    return rows -> {
      long sum = 0;
      while (rows.hasNext()) {
        String text = rows.next().getString(1);
        sum += Long.parseLong(text.substring(0, text.indexOf(' ')));
      }
      return List.of(sum).iterator();
    };
  }

  private static long total(Dataset<Long> sums) {
    return sums.collectAsList().stream().mapToLong(Long::longValue).sum();
  }
}

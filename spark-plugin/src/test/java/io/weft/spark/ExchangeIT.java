package io.weft.spark;

import static io.weft.spark.testing.Idling.awaitIdling;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.arrow.testing.SampleBatches;
import io.weft.spark.testing.Cluster;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** The all-to-all exchange of batches. */
@Timeout(300)
class ExchangeIT {
  private static final int MAPS = 4;
  private static final int PARTITIONS = 3;
  private static final int ROWS = 150_000;

  /** Each map sends two batches to every partition but the last; their numbers tell which. */
  private static JavaRDD<Long> firstNumbers(Cluster cluster) {
    JavaPairRDD<Integer, VectorSchemaRoot> outgoing =
        cluster
            .context
            .parallelize(IntStream.range(0, MAPS * 4).boxed().toList(), MAPS)
            .mapToPair(n -> new Tuple2<>(n % 2, SampleBatches.counting(Weft.allocator(), n, ROWS)));
    return Weft.exchange(outgoing, PARTITIONS)
        .map(
            root -> {
              long first = ((BigIntVector) root.getVector(0)).get(0);
              assertThat(SampleBatches.counts(root, first, ROWS)).isTrue();
              assertThat(first % 2).isEqualTo(TaskContext.getPartitionId());
              return first;
            });
  }

  private static void assertEachArrivesOnce(JavaRDD<Long> received) {
    assertThat(received.collect())
        .containsExactlyInAnyOrderElementsOf(LongStream.range(0, MAPS * 4).boxed().toList());
  }

  @Test
  void movesBatchesThroughTheHeapsAndRecovers() {
    try (Cluster cluster = Cluster.weft()) {
      JavaRDD<Long> received = firstNumbers(cluster);
      long before = cluster.report().shuffle().arrowBytes();
      cluster.traffic(() -> assertEachArrivesOnce(received)).assertInMemory("shm");
      long once = cluster.report().shuffle().arrowBytes() - before;
      assertThat(once).isBetween(8L * ROWS * MAPS * 4, 9L * ROWS * MAPS * 4);
      cluster.executorPids().forEach(cluster::kill);
      assertEachArrivesOnce(received);
      assertThat(cluster.report().shuffle().arrowBytes()).isEqualTo(before + 2 * once);

      JavaRDD<Integer> seeds = cluster.context.parallelize(List.of(0, 1, 40), 2);
      List<List<String>> everyType =
          Weft.exchange(
                  seeds.mapToPair(
                      n -> new Tuple2<>(1, SampleBatches.everyType(Weft.allocator(), n, n))),
                  2)
              .map(SampleBatches::values)
              .collect();
      assertThat(everyType)
          .containsExactlyInAnyOrderElementsOf(
              Stream.of(0, 1, 40).map(ExchangeIT::sample).toList());
      cluster.removeAllShuffles();
      awaitIdling().until(() -> cluster.heapBytesInUse() == 0);
    }
  }

  private static List<String> sample(int n) {
    try (VectorSchemaRoot root = SampleBatches.everyType(Weft.allocator(), n, n)) {
      return SampleBatches.values(root);
    }
  }

  @Test
  void spills() {
    try (Cluster cluster = Cluster.weft("spark.master=local[1]", "spark.weft.heap.size=8m")) {
      assertThat(cluster.traffic(() -> assertEachArrivesOnce(firstNumbers(cluster))).spilled())
          .isPositive();
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 200})
  void worksOnSparksOwnShuffleAndNamesMistakes(int bypassThreshold) {
    try (Cluster cluster =
        Cluster.weft(
            "spark.master=local[2]",
            "spark.weft.shuffle.enabled=false",
            "spark.shuffle.sort.bypassMergeThreshold=" + bypassThreshold)) {
      assertThat(cluster.traffic(() -> assertEachArrivesOnce(firstNumbers(cluster))).stock())
          .isPositive();
      JavaRDD<VectorSchemaRoot> one =
          cluster
              .context
              .parallelize(List.of(0), 1)
              .map(n -> SampleBatches.counting(Weft.allocator(), n, 5));
      assertThatThrownBy(
              () -> Weft.exchange(one.mapToPair(root -> new Tuple2<>(2, root)), 2).count())
          .hasMessageContaining("from 0 to 1, but one is 2");
      JavaPairRDD<Integer, VectorSchemaRoot> twice =
          one.flatMapToPair(
              root -> List.of(new Tuple2<>(0, root), new Tuple2<>(1, root)).iterator());
      assertThatThrownBy(() -> Weft.exchange(twice, 2).count())
          .hasMessageContaining("the batch is closed");
    }
  }
}

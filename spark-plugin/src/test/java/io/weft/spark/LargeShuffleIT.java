package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.testing.Bytes;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Traffic;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** M8, and shapes beyond what jobs bring. */
@Tag("long")
@Timeout(600)
class LargeShuffleIT {
  /** One map task writes three blocks of 2.15 GB, so the last one starts past 4 GiB. */
  @ParameterizedTest
  @ValueSource(strings = {"7g", "64m"})
  void blocksLongerThanAnIntCanCount(String heap) {
    int records = 3 * 2150;
    try (Cluster cluster =
        Cluster.weft(
            "spark.weft.heap.size=" + heap,
            "spark.shuffle.reduceLocality.enabled=false",
            "spark.serializer=org.apache.spark.serializer.KryoSerializer")) {
      byte[] value = Bytes.random(1, 1_000_000);
      Traffic traffic =
          cluster.traffic(
              () ->
                  assertThat(
                          cluster
                              .context
                              .parallelize(IntStream.range(0, records).boxed().toList(), 1)
                              .mapToPair(
                                  key ->
                                      new Tuple2<>(
                                          key, ByteBuffer.wrap(value).putInt(0, key).array()))
                              .partitionBy(new HashPartitioner(3))
                              .filter(
                                  record ->
                                      Arrays.equals(
                                          record._2(),
                                          ByteBuffer.wrap(value).putInt(0, record._1()).array()))
                              .keys()
                              .collect())
                      .hasSize(records)
                      .doesNotHaveDuplicates());
      assertThat(heap.equals("7g") ? traffic.heap() : traffic.spilled())
          .isGreaterThan(records * 1_000_000L);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"rows", "arrow"})
  void aLongRowAWideSchemaAndADeepOne(String exchange) {
    try (Cluster cluster =
        Cluster.weft(
            "spark.weft.exchange=" + exchange,
            "spark.master=local-cluster[2,1,3072]",
            "spark.executor.memory=3g")) {
      assertArrives(cluster, "repeat(string(id), if(id = 3, 200000000, 1))");
      assertArrives(
          cluster,
          IntStream.range(0, 2000).mapToObj(column -> "id + " + column).toArray(String[]::new));
      assertArrives(cluster, "array(struct(".repeat(35) + "id" + "))".repeat(35));
      assertThat(cluster.report().shuffle().arrowBytes() > 0).isEqualTo(exchange.equals("arrow"));
    }
  }

  private static void assertArrives(Cluster cluster, String... columns) {
    Dataset<Row> rows =
        cluster
            .spark
            .range(0, 8, 1, 2)
            .selectExpr(Stream.concat(Stream.of("id"), Stream.of(columns)).toArray(String[]::new));
    List<Integer> expected = hashes(rows);
    cluster
        .traffic(
            () ->
                assertThat(hashes(rows.repartition(3, org.apache.spark.sql.functions.col("id"))))
                    .containsExactlyInAnyOrderElementsOf(expected))
        .assertInMemory("shm");
  }

  private static List<Integer> hashes(Dataset<Row> rows) {
    return rows.queryExecution().toRdd().toJavaRDD().map(Object::hashCode).collect();
  }
}

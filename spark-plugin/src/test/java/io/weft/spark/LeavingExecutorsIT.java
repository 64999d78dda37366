package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.TaskLog;
import io.weft.spark.testing.Traffic;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** Dynamic allocation releases idle executors as on stock Spark, and no map runs twice. */
@Timeout(240)
@Tag("long")
class LeavingExecutorsIT {
  private static final int MEGABYTES = 20;

  private static Cluster start(String... settings) {
    return Cluster.weft(
        Stream.concat(
                Stream.of(
                    "spark.dynamicAllocation.enabled=true",
                    "spark.dynamicAllocation.initialExecutors=2",
                    "spark.dynamicAllocation.executorIdleTimeout=6s",
                    "spark.dynamicAllocation.cachedExecutorIdleTimeout=6s",
                    "spark.dynamicAllocation.shuffleTracking.enabled=false",
                    "spark.executor.cores=1"),
                Stream.of(settings))
            .toArray(String[]::new));
  }

  private static void awaitExecutors(Cluster cluster, int count) {
    await().atMost(Duration.ofSeconds(90)).until(() -> cluster.executorIds().size() == count);
  }

  private static Traffic read(Cluster cluster, JavaPairRDD<Integer, byte[]> shuffled) {
    return cluster.traffic(
        () ->
            assertThat(Payloads.checksum(shuffled))
                .isEqualTo(Payloads.expectedChecksum(MEGABYTES)));
  }

  /** Reads each kind of shuffle, and again once only so many executors are left. */
  private static Traffic readAfterTheyLeft(Cluster cluster, int left) {
    JavaPairRDD<Integer, byte[]> shuffled = Payloads.shuffled(cluster, MEGABYTES, 8, 4);
    List<JavaRDD<?>> others = new ArrayList<>();
    for (String exchange : List.of("rows", "arrow")) {
      SparkSession session = cluster.spark.newSession();
      session.conf().set("spark.weft.exchange", exchange);
      session.conf().set("spark.sql.adaptive.enabled", "false");
      others.add(session.range(0, 100_000, 1, 4).repartition(5, functions.col("id")).javaRDD());
    }
    // Java's serializer writes streams that cannot be joined.
    others.add(
        cluster
            .context
            .parallelize(IntStream.range(0, 5000).boxed().toList(), 4)
            .mapToPair(id -> new Tuple2<>(id % 77, List.of(id)))
            .groupByKey(3)
            .keys());
    List<Set<?>> before = others.stream().<Set<?>>map(rdd -> Set.copyOf(rdd.collect())).toList();
    assertThat(before).extracting(Set::size).containsExactly(100_000, 100_000, 77);
    if (cluster.context.getConf().contains("spark.weft.heap.size")) {
      read(cluster, shuffled).assertOnDisk("disk", "files");
    } else {
      read(cluster, shuffled).assertInMemory("shm");
    }

    awaitExecutors(cluster, left);
    try (TaskLog tasks = new TaskLog(cluster)) {
      Traffic traffic = read(cluster, shuffled);
      for (int i = 0; i < others.size(); i++) {
        List<?> again = others.get(i).collect();
        assertThat(again.size() == before.get(i).size() && before.get(i).containsAll(again))
            .isTrue();
      }
      assertThat(tasks.fetchFailures()).isEmpty();
      assertThat(tasks.sum(task -> task.shuffleWriteMetrics().recordsWritten()))
          .as("records shuffled again")
          .isZero();
      assertThat(cluster.report().fallbacks()).isEmpty();
      return traffic;
    }
  }

  @Test
  void shuffleTrackingKeepsAnExecutorForAsLongAsItsOutputIsNeeded() throws Exception {
    try (Cluster cluster = start("spark.dynamicAllocation.shuffleTracking.enabled=true")) {
      JavaPairRDD<Integer, byte[]> shuffled = Payloads.shuffled(cluster, MEGABYTES, 8, 4);
      read(cluster, shuffled).assertInMemory("shm");
      Set<String> executors = cluster.executorIds();
      await().during(Duration.ofSeconds(7)).until(cluster::executorIds, executors::equals);
      assertThat(read(cluster, shuffled).heap()).isZero();
      cluster.removeAllShuffles();
      awaitExecutors(cluster, 0);
    }
  }

  @Test
  void theShuffleServiceServesWhatOutlivesItsExecutor() throws Exception {
    TransportConf conf = new TransportConf("shuffle", MapConfigProvider.EMPTY);
    try (TransportContext context =
            new TransportContext(conf, new ExternalBlockHandler(conf, null));
        TransportServer service = context.createServer("127.0.0.1", 0, List.of());
        Cluster cluster =
            start(
                "spark.shuffle.service.enabled=true",
                "spark.shuffle.service.port=" + service.getPort())) {
      assertThat(readAfterTheyLeft(cluster, 0).read()).containsOnlyKeys("files");
    }
  }

  @Test
  void aDecommissionedExecutorsOutputMigratesToAnother() {
    try (Cluster cluster =
        decommissioning(
            "spark.dynamicAllocation.minExecutors=1", "spark.dynamicAllocation.maxExecutors=2")) {
      SharedTable table = Weft.share(cluster.spark.range(0, 100_000, 1, 8));
      assertThat(readAfterTheyLeft(cluster, 1).read()).containsOnlyKeys("shm", "disk");
      assertThat(table.toDataFrame().selectExpr("sum(id)").first().getLong(0))
          .isEqualTo(99_999L * 100_000 / 2);
    }
  }

  @Test
  void theLastExecutorsOutputMigratesToTheFallbackStorage(@TempDir Path folder) {
    try (Cluster cluster =
        decommissioning("spark.storage.decommission.fallbackStorage.path=" + folder + "/")) {
      assertThat(readAfterTheyLeft(cluster, 0).read()).containsOnlyKeys("files");
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 0})
  void outputThatIsInFilesAlreadyMigratesToo(int left, @TempDir Path folder) {
    try (Cluster cluster =
        decommissioning(
            "spark.weft.heap.size=0",
            left > 0
                ? "spark.dynamicAllocation.minExecutors=1"
                : "spark.storage.decommission.fallbackStorage.path=" + folder + "/")) {
      assertThat(readAfterTheyLeft(cluster, left).read()).containsKey(left > 0 ? "disk" : "files");
    }
  }

  private static Cluster decommissioning(String... settings) {
    return start(
        Stream.concat(
                Stream.of(
                    "spark.decommission.enabled=true",
                    "spark.storage.decommission.enabled=true",
                    "spark.storage.decommission.shuffleBlocks.enabled=true",
                    "spark.storage.decommission.replicationReattemptInterval=500ms"),
                Stream.of(settings))
            .toArray(String[]::new));
  }
}

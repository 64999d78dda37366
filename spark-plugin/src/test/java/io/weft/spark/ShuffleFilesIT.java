package io.weft.spark;

import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Greedy;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.TaskLog;
import io.weft.spark.testing.Tiers;
import io.weft.spark.testing.Tmpfs;
import io.weft.spark.testing.Traffic;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import org.apache.spark.util.TaskCompletionListener;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import scala.Product2;
import scala.jdk.javaapi.CollectionConverters;

/** Map output on disk is Spark's own files, and no larger than stock Spark's. */
class ShuffleFilesIT {
  private static final Map<String, String> COLUMNS =
      Map.of(
          "hashes",
          "xxhash64(id), unhex(sha1(string(id)))",
          "log lines",
          "concat('2024-05-', id % 28 + 1, ' INFO [worker-', id % 16, '] GET /api/v1/orders/', id % 1000, ' answered with status 200 by the service of the eastern region')",
          "padded text",
          "rpad(string(id % 50), 1000, space(1000))",
          "mostly nulls",
          columns(60, "if(id %% 997 = %d, id, null)"),
          "columns that depend on each other",
          columns(20, "xxhash64(pmod(hash(id, 1), 20), %d)"));

  @TempDir Path folder;

  private static String columns(int count, String each) {
    return IntStream.range(0, count).mapToObj(each::formatted).collect(Collectors.joining(", "));
  }

  private static Cluster start(String... settings) {
    return Cluster.weft(
        Stream.concat(
                Stream.of("spark.master=local[2]", "spark.weft.heap.size=0"), Stream.of(settings))
            .toArray(String[]::new));
  }

  private static List<File> files(String names) {
    List<File> files = new ArrayList<>();
    SparkEnv.get().blockManager().diskBlockManager().getAllFiles().foreach(files::add);
    return files.stream().filter(file -> file.getName().matches(names)).toList();
  }

  private static List<File> files() {
    return files("(temp_)?shuffle_.*");
  }

  static List<String> heaps() {
    return Tiers.variants("0", "4m");
  }

  @ParameterizedTest
  @MethodSource("heaps")
  void filesAreNoLargerThanStocks(String heap) {
    try (Cluster cluster = start("spark.weft.heap.size=" + heap)) {
      int rows = Tiers.runsLong() ? 400_000 : 50_000;
      for (int partitions : Tiers.runsLong() ? List.of(200, 1000, 20_000) : List.of(200)) {
        COLUMNS.forEach(
            (name, columns) -> {
              String query = "SELECT id, %s FROM range(0, %d, 1, 1)".formatted(columns, rows);
              long stock = bytesInFiles(cluster, query, partitions, "stock");
              for (String exchange :
                  partitions > 512 ? List.of("rows") : List.of("rows", "arrow")) {
                long weft = bytesInFiles(cluster, query, partitions, exchange);
                System.out.printf(
                    "Disk: %s, %d, %s: %.2f%n", name, partitions, exchange, (double) weft / stock);
                assertThat(weft)
                    .as("%s in %d partitions as %s", name, partitions, exchange)
                    .isBetween(1L, stock * 105 / 100);
              }
            });
      }
    }
  }

  private static long bytesInFiles(Cluster cluster, String query, int partitions, String exchange) {
    boolean isStock = exchange.equals("stock");
    cluster.spark.conf().set("spark.weft.enabled", !isStock);
    cluster.spark.conf().set("spark.weft.exchange", isStock ? "auto" : exchange);
    Dataset<Row> rows = cluster.spark.sql(query).repartition(partitions, col("id"));
    Traffic traffic = cluster.traffic(() -> rows.queryExecution().toRdd());
    assertThat(isStock ? traffic.stock() : traffic.disk() + traffic.spilled()).isPositive();
    long bytes = files().stream().mapToLong(File::length).sum();
    Reference.reachabilityFence(rows);
    cluster.removeAllShuffles();
    assertThat(files()).isEmpty();
    return bytes;
  }

  /** One map of 30 MB that do not compress. Its task has no memory, so the writer spills. */
  private static JavaPairRDD<Integer, byte[]> starved(Cluster cluster, int partitions, int failAt) {
    return cluster
        .context
        .parallelize(List.of(0), 1)
        .flatMapToPair(
            map -> {
              Greedy hoard = Greedy.takeAllMemory(TaskContext.get());
              TaskContext.get()
                  .addTaskCompletionListener((TaskCompletionListener) task -> hoard.release());
              return IntStream.range(0, 30_000)
                  .mapToObj(
                      key -> {
                        if (key == failAt) {
                          throw new IllegalStateException(
                              files("temp_shuffle.*").size() + " spill files");
                        }
                        return Payloads.record(key);
                      })
                  .iterator();
            })
        .partitionBy(new HashPartitioner(partitions));
  }

  @ParameterizedTest
  @CsvSource({"KryoSerializer, true", "JavaSerializer, true", "KryoSerializer, false"})
  void aWriterThatSpillsFitsTheDiskThatStockFits(String serializer, boolean encrypted) {
    try (Tmpfs disk = Tmpfs.mount(folder, "32m");
        Cluster cluster =
            start(
                "spark.local.dir=" + folder,
                "spark.serializer=org.apache.spark.serializer." + serializer,
                "spark.io.encryption.enabled=" + encrypted);
        TaskLog tasks = new TaskLog(cluster)) {
      assertThatThrownBy(() -> starved(cluster, 50, 29_000).count())
          .hasMessageContaining("50 spill files");
      assertThat(files()).isEmpty();

      JavaPairRDD<Integer, byte[]> records = starved(cluster, 50, -1);
      cluster
          .traffic(
              () ->
                  assertThat(Payloads.checksum(records.coalesce(2)))
                      .isEqualTo(Payloads.expectedChecksum(30)))
          .assertOnDisk("disk");
      assertThat(tasks.sum(task -> task.diskBytesSpilled())).isGreaterThan(3 * (4 << 20));
      assertThat(files())
          .extracting(File::getName)
          .hasSize(3)
          .allMatch(name -> name.startsWith("shuffle_"));
      Reference.reachabilityFence(records);
    }
  }

  @Test
  void theWritersLengthsAreThoseOfTheIndexAndEmptyBlocksAreNotRead() throws IOException {
    try (Cluster cluster = start()) {
      for (String exchange : List.of("rows", "arrow")) {
        cluster.spark.conf().set("spark.weft.exchange", exchange);
        cluster.spark.conf().set("spark.sql.adaptive.enabled", false);
        Dataset<Long> ids = cluster.spark.range(0, 50_000, 1, 1).repartition(7, col("id"));
        long[] lengths = writeAgain(ids);
        String name = "shuffle_" + (cluster.spark.sparkContext().newShuffleId() - 1) + "_.*index";
        LongBuffer index =
            ByteBuffer.wrap(Files.readAllBytes(files(name).get(0).toPath())).asLongBuffer();
        assertThat(lengths)
            .isEqualTo(
                IntStream.range(0, 7).mapToLong(i -> index.get(i + 1) - index.get(i)).toArray())
            .doesNotContain(0);
        cluster.removeAllShuffles();

        cluster.spark.conf().set("spark.sql.adaptive.enabled", true);
        for (int partitions : List.of(20_000, 100_000)) {
          cluster.spark.conf().set("spark.sql.shuffle.partitions", partitions);
          Dataset<Long> one = cluster.spark.range(5, 6, 1, 2).repartition(col("id"));
          cluster
              .traffic(() -> assertThat(one.collectAsList()).containsExactly(5L))
              .assertOnDisk("disk");
        }
        cluster.removeAllShuffles();
      }
    }
  }

  /** Does what Spark's map task does, and returns what Spark would push by. */
  private static long[] writeAgain(Dataset<Long> shuffled) {
    ShuffleExchangeExec exchange =
        (ShuffleExchangeExec)
            shuffled
                .queryExecution()
                .executedPlan()
                .find(ShuffleExchangeExec.class::isInstance)
                .get();
    ShuffleDependency<Object, InternalRow, InternalRow> dependency = exchange.shuffleDependency();
    JavaRDD<Product2<Object, InternalRow>> records = dependency.rdd().toJavaRDD();
    return records
        .mapPartitions(
            input -> {
              TaskContext task = TaskContext.get();
              ShuffleWriter<Object, InternalRow> writer =
                  SparkEnv.get()
                      .shuffleManager()
                      .getWriter(
                          dependency.shuffleHandle(),
                          0,
                          task,
                          task.taskMetrics().shuffleWriteMetrics());
              writer.write(CollectionConverters.asScala(input));
              return List.of(writer.getPartitionLengths()).iterator();
            })
        .first();
  }

  @Test
  void damageIsAFetchFailureWithADiagnosisAndSoIsACutBetweenFrames() throws IOException {
    try (Cluster cluster = start("spark.stage.maxConsecutiveAttempts=8");
        TaskLog tasks = new TaskLog(cluster)) {
      JavaPairRDD<Integer, byte[]> records = Payloads.shuffled(cluster, 1, 1, 1);
      records.count();
      for (String harm : List.of("corrupted due to DISK_ISSUE", "is missing or cut off")) {
        File data =
            files(".*data").stream().max(Comparator.comparing(File::lastModified)).orElseThrow();
        try (RandomAccessFile file = new RandomAccessFile(data, "rw")) {
          // After LZ4's magic word and method, the length of its first block.
          file.seek(9);
          int end = 21 + Integer.reverseBytes(file.readInt());
          if (harm.contains("cut")) {
            file.setLength(end);
          } else {
            file.seek(end - 1);
            int last = file.read();
            file.seek(end - 1);
            file.write(last ^ 1);
          }
        }

        assertThat(Payloads.checksum(records)).isEqualTo(Payloads.expectedChecksum(1));
        assertThat(tasks.fetchFailures().toString()).contains(harm);
      }
    }
  }
}

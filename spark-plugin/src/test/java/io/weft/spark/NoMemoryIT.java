package io.weft.spark;

import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.arrow.testing.SampleBatches;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Tmpfs;
import io.weft.spark.testing.Traffic;
import io.weft.spark.testing.Web;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Executors that have no memory for a heap, as in a container of the default size. */
class NoMemoryIT {
  private static final String SPARSE =
      IntStream.range(0, 60)
          .mapToObj(i -> "if(id %% 997 = %1$d, id, null) c%1$d".formatted(i))
          .collect(Collectors.joining(", ", "SELECT id, ", " FROM range(0, 400000, 1, 1)"));
  private static final String PADDED =
      "SELECT id, rpad(string(id % 50), 1000, space(1000)) FROM range(0, 200000, 1, 1)";

  @TempDir Path folder;

  private static Cluster start(String... settings) {
    return Cluster.weft(
        Stream.concat(
                Stream.of("spark.weft.heap.size=0", "spark.shuffle.readHostLocalDisk=true"),
                Stream.of(settings))
            .toArray(String[]::new));
  }

  private static List<File> ownFiles() {
    List<File> files = new ArrayList<>();
    SparkEnv.get().blockManager().diskBlockManager().getAllFiles().foreach(files::add);
    files.removeIf(file -> !file.getName().matches("(temp_local|shuffle)_.*"));
    return files;
  }

  @ParameterizedTest
  @CsvSource({"0, rows arrow", "8m, rows"})
  void filesOfManyPartitionsStayCloseToStocksInSize(String heap, String exchanges) {
    try (Cluster cluster = start("spark.master=local[2]", "spark.weft.heap.size=" + heap)) {
      for (String query : List.of(SPARSE, PADDED)) {
        long stock = bytesInFiles(cluster, query, false);
        for (String exchange : exchanges.split(" ", -1)) {
          cluster.spark.conf().set("spark.weft.exchange", exchange);
          assertThat(bytesInFiles(cluster, query, true))
              .as(exchange)
              .isBetween(stock / 10, stock * 3 / 2);
        }
      }
    }
  }

  @Test
  void joinsHashAndFallBackOnFilesToo() {
    Function<Cluster, List<ShuffledJoins.Answer>> joins =
        on ->
            ShuffledJoins.ofKeys(
                on.spark,
                2,
                List.of(BroadcastJoins.SPARSE),
                4,
                /* squeezes= */ true,
                ShuffledJoins.Reading.SUMMED);
    List<ShuffledJoins.Answer> expected;
    try (Cluster stock = Cluster.stock()) {
      expected = joins.apply(stock);
    }
    try (Cluster cluster = start()) {
      List<ShuffledJoins.Answer> answers = new ArrayList<>();
      cluster.traffic(() -> answers.addAll(joins.apply(cluster))).assertOnDisk("disk");
      ShuffledJoins.assertSameRows(answers, expected);
      assertThat(answers).allMatch(ShuffledJoins.Answer::hashed);
      assertThat(cluster.report().joins().sortedTables()).isPositive();
      Dataset<Row> sliced =
          ShuffledJoins.session(cluster.spark)
              .sql(
                  "SELECT count(*) FROM range(0, 900000, 1, 2) JOIN range(0, 900000, 3, 2) USING (id)");
      assertThat(sliced.collectAsList().get(0).getLong(0)).isEqualTo(300_000);
    }
  }

  private static long bytesInFiles(Cluster cluster, String query, boolean carried) {
    cluster.spark.conf().set("spark.weft.enabled", carried);
    Dataset<Row> rows = cluster.spark.sql(query).repartition(4000, col("id"));
    Traffic traffic = cluster.traffic(() -> rows.queryExecution().toRdd());
    assertThat(traffic.stock() == 0).isEqualTo(carried);
    long bytes = ownFiles().stream().mapToLong(File::length).sum();
    Reference.reachabilityFence(rows);

    cluster.removeAllShuffles();
    assertThat(ownFiles()).isEmpty();
    return bytes;
  }

  @Test
  void neighboursReadTheFilesAndSparkRecomputesThoseThatAreLostOrDamaged() {
    try (Cluster cluster = start("spark.stage.maxConsecutiveAttempts=8")) {
      JavaPairRDD<Integer, byte[]> records = Payloads.shuffled(cluster, 8, 4, 2);
      Runnable read =
          () -> assertThat(Payloads.checksum(records)).isEqualTo(Payloads.expectedChecksum(8));
      cluster.traffic(read).assertOnDisk("disk");
      assertThat(cluster.report().heap().peakBytes()).isZero();

      for (String harm : List.of("delete", "truncate", "overwrite")) {
        cluster.onEachExecutor(() -> harmFiles(harm));
        assertThat(cluster.traffic(read).disk()).as(harm).isPositive();
      }

      // A task that stops early leaves no file open.
      assertThat(records.take(1)).hasSize(1);
      assertThat(cluster.onEachExecutor(NoMemoryIT::openShuffleFiles)).containsOnly(0L);
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }

  private static boolean harmFiles(String harm) throws IOException {
    for (File file : ownFiles()) {
      try (RandomAccessFile bytes = new RandomAccessFile(file, "rw")) {
        bytes.seek(bytes.length() / 2);
        switch (harm) {
          case "delete" -> Files.delete(file.toPath());
          case "truncate" -> bytes.setLength(bytes.length() / 2);
          default -> bytes.writeLong(0);
        }
      }
    }
    return true;
  }

  private static long openShuffleFiles() throws IOException {
    long open = 0;
    for (File descriptor : new File("/proc/self/fd").listFiles()) {
      open += descriptor.getCanonicalPath().contains("temp_local_") ? 1 : 0;
    }
    return open;
  }

  @Test
  void aFullDiskFailsTheTaskAndLeavesNoFile() throws Exception {
    try (Tmpfs disk = Tmpfs.mount(folder, "32m");
        Cluster cluster = start("spark.master=local[2]", "spark.local.dir=" + folder)) {
      assertThatThrownBy(() -> Payloads.checksum(Payloads.shuffled(cluster, 60, 1, 2)))
          .hasMessageContainingAll(
              "Weft cannot write shuffle output to " + folder, "No space left");
      assertThat(ownFiles()).isEmpty();
      assertThat(Payloads.checksum(Payloads.shuffled(cluster, 8, 2, 2)))
          .isEqualTo(Payloads.expectedChecksum(8));
    }
  }

  @Test
  void theApiTakesMoreThanTheOverheadAndTheTabSaysWhatAHeapWouldHold() throws IOException {
    try (Cluster cluster =
            start("spark.master=local[2]", "spark.ui.enabled=true", "spark.ui.port=0");
        VectorSchemaRoot root = SampleBatches.counting(Weft.allocator(), 1, 20_000_000);
        VectorSchemaRoot view = Weft.share(root).open()) {
      assertThat(SampleBatches.counts(view, 1, 20_000_000)).isTrue();
      assertThat(Files.readAllLines(Path.of("/proc/self/maps")))
          .anyMatch(line -> line.matches(".*/blockmgr-.*/weft-.*deleted."));

      String tab = cluster.context.sc().uiWebUrl().get() + "/weft/";
      Payloads.checksum(Payloads.shuffled(cluster, 1, 2, 2));
      assertThat(Web.get(tab)).doesNotContain("would stay in memory");
      Payloads.checksum(Payloads.shuffled(cluster, 80, 2, 2));
      assertThat(Web.get(tab))
          .containsPattern("spark.weft.heap.size.{1,6}9\\dm it would stay in memory");
    }
  }
}

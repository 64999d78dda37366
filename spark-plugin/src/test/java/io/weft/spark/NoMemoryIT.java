package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.arrow.testing.SampleBatches;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Tmpfs;
import io.weft.spark.testing.Web;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Executors that have no memory for a heap, as in a container of the default size. */
class NoMemoryIT {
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
    files.removeIf(file -> !file.getName().matches("(temp_)?shuffle_.*"));
    return files;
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
    for (File file :
        ownFiles().stream().filter(each -> each.getName().endsWith(".data")).toList()) {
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
      open += descriptor.getCanonicalPath().contains("/shuffle_") ? 1 : 0;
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

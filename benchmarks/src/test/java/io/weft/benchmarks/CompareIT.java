package io.weft.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.commons.lang3.RandomStringUtils;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** On logs that Spark writes here, in each of its forms. */
class CompareIT {
  @TempDir static Path folder;
  private static Path plain;
  private static Path rolled;

  @BeforeAll
  static void writeLogs() throws IOException {
    plain =
        run(
            "plain",
            1000,
            false,
            "spark.eventLog.compress=false",
            "spark.eventLog.rolling.enabled=false");
    rolled =
        run(
            "rolled logs",
            1000,
            false,
            "spark.plugins=io.weft.spark.WeftPlugin",
            "spark.eventLog.rolling.maxFileSize=2m",
            "spark.eventLog.compression.codec=lz4");
  }

  @Test
  void pairsQueriesAndStagesOfPlainRolledAndCompressedLogs() throws IOException {
    try (Stream<Path> parts = Files.list(rolled)) {
      assertThat(parts.filter(part -> part.toString().endsWith(".lz4"))).hasSizeGreaterThan(1);
    }
    Output output = Output.of(new CompareCommand(), "--details", plain, rolled.getParent());
    assertThat(output.status()).isZero();
    assertThat(output.text()).doesNotContain("\u001b", "Findings");
    assertThat(output.rows("Query and stages"))
        .allMatch(row -> row.matches("[^|]+(\\|\\d+\\.\\d\\dx?){6}"))
        .map(row -> row.replaceAll(":\\d+|\\|.*", ""))
        .containsExactly(
            "job 0: count at CompareIT.java",
            "count at CompareIT.java",
            "query 0: a join [31m",
            "Range, Exchange",
            "Range, Exchange",
            "Sort, SortMergeJoin");
  }

  @Test
  void estimatesFromWhatEachOperatorDid() throws IOException {
    assertThat(workOf(plain, 0))
        .hasSize(Work.values().length)
        .allSatisfy((kind, amount) -> assertThat(amount).isZero());
    // A row of one long takes 16 bytes.
    assertThat(workOf(plain, 1))
        .containsEntry("SHUFFLED_ROWS", 1100L)
        .containsEntry("SHUFFLED_BYTES", 1100L * 16)
        .containsEntry("SHUFFLED_OBJECTS", 0L);
  }

  @Test
  void creditsASlowStageWithNoMoreThanItsRowsCanSave() throws IOException {
    // Five rows are probed, and three pass each half of the aggregate.
    assertThat(workOf(run("joined", 10, true), 2))
        .containsEntry("BROADCAST_JOIN_NANOS", 5_000L)
        .containsEntry("GROUPING_NANOS", 6_000L);
  }

  @Test
  void saysWhenTheWorkOrTheInputDiffers() throws IOException {
    Output output =
        compare(plain, run("other", 3000, true, "spark.eventLog.rolling.enabled=false"));
    assertThat(output.status()).isOne();
    assertThat(output.text())
        .contains(
            "Weft was off in the first log, and off in the second",
            "Findings:\n- Input records went from 1,100 to 3,100 in query 0: a join")
        .containsPattern("not of the same work:\n- only the second ran query \\d: one more\n\n");
  }

  @Test
  void readsWhatThereIsOfAnUnfinishedLog() throws IOException {
    String whole = Files.readString(plain);
    Path cut =
        Files.writeString(
            folder.resolve("app.inprogress"),
            whole.substring(0, whole.lastIndexOf("SparkListenerSQLExecutionEnd")));
    assertThat(compare(cut, rolled).text())
        .contains("the first log stops before its application's end", "[31m did not end");
    assertThat(workOf(cut, 1)).containsEntry("SHUFFLED_BYTES", 1100L * 16);
  }

  @Test
  void namesWhatIsWrongWithAPath() throws IOException {
    Map.of(
            folder.resolve("missing"), "there is no file or folder",
            Files.writeString(folder.resolve("notes"), "Some notes\n"), "is not an event log",
            Files.writeString(folder.resolve("torn"), Files.readString(plain) + "]\n{}"),
                "of torn is not one of Spark's events",
            Files.createFile(folder.resolve("empty")), "holds no events",
            Files.writeString(folder.resolve("broken.zstd"), "no frame"), "is not an event log",
            Files.createDirectory(folder.resolve("none")), "a folder of 0 logs")
        .forEach(
            (path, message) ->
                assertThatThrownBy(() -> ApplicationLog.read(path.toString()))
                    .isInstanceOf(BenchmarkException.class)
                    .hasMessageContainingAll(path.toString(), message));
  }

  private static Map<String, Long> workOf(Path log, int query) throws IOException {
    JsonNode estimate = Output.of(new EstimateCommand(), "--json", log).json();
    Map<String, Long> sums = new HashMap<>();
    for (JsonNode work : estimate.get("queries").get(query).findValues("work")) {
      work.properties()
          .forEach(kind -> sums.merge(kind.getKey(), kind.getValue().asLong(), Long::sum));
    }
    return sums;
  }

  private static Output compare(Path off, Path on) {
    return Output.of(new CompareCommand(), off, on);
  }

  private static Path run(String name, int rows, boolean oneMore, String... settings)
      throws IOException {
    Path logs = Files.createDirectory(folder.resolve(name));
    SparkConf conf =
        new SparkConf()
            .setMaster("local[2]")
            .set("spark.ui.enabled", "false")
            .set("spark.eventLog.enabled", "true")
            .set("spark.eventLog.dir", logs.toString())
            .set("spark.sql.autoBroadcastJoinThreshold", "-1");
    Stream.of(settings)
        .map(setting -> setting.split("=", 2))
        .forEach(pair -> conf.set(pair[0], pair[1]));
    try (SparkSession spark = SparkSession.builder().config(conf).getOrCreate()) {
      // Each job's events repeat this, so that the log rolls.
      spark
          .sparkContext()
          .setLocalProperty("padding", RandomStringUtils.insecure().nextAlphanumeric(500_000));
      JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(List.of(1, 2)).count();
      spark.sparkContext().setJobDescription("a|join\n\u001b[31m");
      spark.range(rows).join(spark.range(100), "id").write().format("noop").mode("append").save();
      if (oneMore) {
        spark.sparkContext().setJobDescription("one more");
        spark
            .range(5)
            .join(spark.range(3).hint("broadcast"), "id")
            .groupBy("id")
            .count()
            .collectAsList();
      }
    }
    try (Stream<Path> entries = Files.list(logs)) {
      return entries
          .filter(entry -> !entry.getFileName().toString().startsWith("."))
          .findFirst()
          .orElseThrow();
    }
  }
}

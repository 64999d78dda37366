package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Gate;
import io.weft.spark.testing.Tiers;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import scala.Tuple2;

/**
 * Draws a join and something that sees its order, and runs that twice. The inputs are such that
 * stock Spark is repeatable on any executors: a side whose keys repeat comes from one map task.
 */
@Timeout(600)
class JoinOrderIT {
  private static final int ROWS = 6000;

  private static final List<String> KEYS =
      List.of("n", "int(n)", "md5(string(n))", "n / 7", "string(n % 11), n DIV 11");

  private static final List<String> JOINS =
      List.of(
          "SELECT p.*, b.v AS w FROM p JOIN b ON $keys",
          "SELECT p.*, b.v AS w FROM b JOIN p ON $keys AND p.id < 3 * b.id",
          "SELECT p.*, b.v AS w FROM p LEFT JOIN b ON $keys",
          "SELECT p.*, b.v AS w FROM b RIGHT JOIN p ON $keys",
          "SELECT p.* FROM p LEFT SEMI JOIN b ON $keys",
          "SELECT p.* FROM p LEFT ANTI JOIN b ON $keys");

  /** Prepares an action, which then runs twice on the same objects. */
  private interface Action {
    Callable<Result> on(Dataset<Row> joined, Path folder) throws Exception;
  }

  private record Consumer(String name, Action action) {}

  /** A digest of rows in their order, and the size of any files. */
  private record Result(String rows, long fileBytes) {
    static Result of(List<?> rows) {
      assertThat(rows).isNotEmpty();
      return new Result(rows.size() + " rows " + rows.toString().hashCode(), 0);
    }
  }

  private record Draw(String key, String join, boolean repeats, String setting, Consumer consumer) {
    @Override
    public String toString() {
      return List.of(consumer.name(), join, key, repeats, setting).toString();
    }
  }

  /** Under each, the tasks are the same as on stock. The first leaves one. */
  private static final List<String> SETTINGS =
      List.of(
          "spark.sql.adaptive.coalescePartitions.minPartitionSize=64m",
          "spark.sql.adaptive.coalescePartitions.enabled=false",
          "spark.sql.adaptive.enabled=false");

  private static final List<Consumer> CONSUMERS =
      List.of(
          new Consumer("collect", (joined, folder) -> collect(joined)),
          new Consumer("zipWithIndex", (joined, folder) -> collect(numbered(joined, null))),
          new Consumer(
              "randomSplit",
              (joined, folder) ->
                  collect(joined.javaRDD().randomSplit(new double[] {0.8, 0.2}, 7)[1])),
          new Consumer("cache", (joined, folder) -> collect(joined.cache().sample(0.3, 7))),
          new Consumer(
              "checkpoint",
              (joined, folder) -> collect(joined.checkpoint().withColumn("r", functions.rand(7)))),
          new Consumer(
              "groups", (joined, folder) -> collect(joined.groupBy(keysOf(joined)).count())),
          new Consumer(
              "stable sort", (joined, folder) -> collect(joined.sortWithinPartitions("tie", "v"))),
          new Consumer(
              "window",
              (joined, folder) ->
                  collect(
                      joined.selectExpr(
                          "id",
                          "lag(id) OVER (PARTITION BY %s ORDER BY tie)"
                              .formatted(String.join(", ", keyNames(joined)))))),
          new Consumer("write", JoinOrderIT::write),
          new Consumer("foreachBatch", JoinOrderIT::stream));

  /** Behind an exchange, stock is repeatable only if the join has one task. */
  private static final List<Consumer> BEHIND_AN_EXCHANGE =
      List.of(
          new Consumer("top rows", (joined, folder) -> collect(joined.orderBy("tie").limit(25))),
          new Consumer("other groups", (joined, folder) -> collect(joined.groupBy("v").count())),
          new Consumer(
              "row_number",
              (joined, folder) ->
                  collect(
                      joined
                          .selectExpr("id", "row_number() OVER (PARTITION BY v ORDER BY tie) AS n")
                          .where("n = 1"))));

  static Stream<Long> seeds() {
    return Tiers.variants(String.valueOf(Long.getLong("weft.test.seed", 1)), "2", "3").stream()
        .map(Long::valueOf);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void everyActionGivesStocksRowsInStocksOrder(long seed, @TempDir Path folder) throws Exception {
    List<Draw> draws = draw(new Random(seed));
    List<Result> expected = new ArrayList<>();
    try (Cluster stock = Cluster.stock()) {
      for (Draw draw : draws) {
        expected.add(prepare(stock, draw, folder).call());
      }
    }
    try (Cluster cluster = Cluster.weft("spark.shuffle.io.maxRetries=0")) {
      List<Callable<Result>> actions = new ArrayList<>();
      for (int i = 0; i < draws.size(); i++) {
        long before = cluster.report().joins().converted();
        actions.add(prepare(cluster, draws.get(i), folder));
        assertSame(actions.get(i).call(), expected.get(i), draws.get(i));
        assertThat(cluster.report().joins().converted())
            .as("Weft's joins in %s", draws.get(i))
            .isGreaterThan(before);
      }
      assertThat(cluster.report().shuffle().stockBytes()).isZero();

      cluster.kill(cluster.executorPids().iterator().next());

      for (int i = 0; i < draws.size(); i++) {
        assertSame(actions.get(i).call(), expected.get(i), draws.get(i));
      }
    }
  }

  /** Half of the reducers have their rows when the executor dies, and half get recomputed ones. */
  @Test
  void aShuffleByTheIndexKeepsEachRowOnceThroughALoss(@TempDir Path folder) throws Exception {
    Draw draw = new Draw(KEYS.get(2), JOINS.get(0), false, SETTINGS.get(1), null);
    Result expected;
    try (Cluster stock = Cluster.stock()) {
      expected = collect(numbered(join(stock, draw), null)).call();
    }
    try (Cluster cluster = Cluster.weft("spark.shuffle.io.maxRetries=0")) {
      long victim = cluster.executorPids().iterator().next();
      Gate gate = new Gate(folder.toString());
      Future<List<String>> rows = numbered(join(cluster, draw), gate).collectAsync();
      gate.awaitTasks(2);
      cluster.kill(victim);
      gate.open();

      assertThat(Result.of(rows.get())).isEqualTo(expected);
      assertThat(cluster.report().joins().converted()).isPositive();
    }
  }

  private static void assertSame(Result found, Result expected, Draw draw) {
    assertThat(found.rows()).as("%s", draw).isEqualTo(expected.rows());
    assertThat(found.fileBytes())
        .as("%s", draw)
        .isCloseTo(expected.fileBytes(), withinPercentage(2));
  }

  /** Each consumer once. */
  private static List<Draw> draw(Random random) {
    List<Consumer> consumers = new ArrayList<>(CONSUMERS);
    consumers.addAll(BEHIND_AN_EXCHANGE);
    Collections.shuffle(consumers, random);
    return consumers.stream()
        .map(
            consumer ->
                new Draw(
                    KEYS.get(random.nextInt(KEYS.size())),
                    JOINS.get(random.nextInt(JOINS.size())),
                    random.nextBoolean(),
                    SETTINGS.get(BEHIND_AN_EXCHANGE.contains(consumer) ? 0 : random.nextInt(5) / 2),
                    consumer))
        .toList();
  }

  private static Callable<Result> prepare(Cluster on, Draw draw, Path folder) throws Exception {
    on.context.setCheckpointDir(folder.resolve("checkpoints").toString());
    return draw.consumer().action().on(join(on, draw), folder);
  }

  private static Dataset<Row> join(Cluster on, Draw draw) {
    SparkSession spark = ShuffledJoins.session(on.spark);
    spark.conf().set(draw.setting().split("=")[0], draw.setting().split("=")[1]);
    String[] keys = draw.key().split(", ");
    List<String> columns = new ArrayList<>(List.of("id", "id % 3 AS tie", "string(id % 40) AS v"));
    List<String> tests = new ArrayList<>();
    for (int i = 0; i < keys.length; i++) {
      columns.add(keys[i] + " AS k" + i);
      tests.add("p.k%d = b.k%d".formatted(i, i));
    }
    for (String side : List.of("p", "b")) {
      int salt = side.equals("p") ? 7919 : 104_729;
      String number =
          draw.repeats()
              ? "if(id %% 13 = 5, NULL, pmod(hash(id, %d), 4000))".formatted(salt)
              : "id * %d %% 9001".formatted(salt);
      spark
          .range(0, 2 * ROWS, 1, draw.repeats() ? 2 : 8)
          .where("id < " + ROWS)
          .selectExpr("id", "bigint(" + number + ") AS n")
          .selectExpr(columns.toArray(String[]::new))
          .createOrReplaceTempView(side);
    }
    return spark.sql(draw.join().replace("$keys", String.join(" AND ", tests)));
  }

  private static List<String> keyNames(Dataset<Row> joined) {
    return Stream.of(joined.columns()).filter(name -> name.startsWith("k")).toList();
  }

  private static Column[] keysOf(Dataset<Row> joined) {
    return keyNames(joined).stream().map(joined::col).toArray(Column[]::new);
  }

  private static Callable<Result> collect(Dataset<Row> rows) {
    return () -> Result.of(rows.collectAsList());
  }

  private static Callable<Result> collect(JavaRDD<?> rows) {
    return () -> Result.of(rows.collect());
  }

  /** Each row with its index, shuffled by that. The later reducers wait at the gate, if any. */
  private static JavaRDD<String> numbered(Dataset<Row> joined, Gate gate) {
    return joined
        .javaRDD()
        .map(row -> row.mkString(" "))
        .zipWithIndex()
        .mapToPair(Tuple2::swap)
        .repartitionAndSortWithinPartitions(new HashPartitioner(8))
        .mapPartitions(
            pairs -> {
              if (gate != null && TaskContext.getPartitionId() >= 4) {
                gate.pass();
              }
              return pairs;
            })
        .map(pair -> pair._1() + ": " + pair._2());
  }

  private static Callable<Result> write(Dataset<Row> joined, Path folder) {
    return () -> {
      Path table = Files.createTempDirectory(folder, "table");
      joined.write().mode("overwrite").parquet(table.toString());
      return read(joined.sparkSession(), table);
    };
  }

  /** Joins each batch of a stream with one side, and writes it. */
  private static Callable<Result> stream(Dataset<Row> joined, Path folder) throws Exception {
    SparkSession spark = joined.sparkSession();
    String source = Files.createTempDirectory(folder, "source").toString();
    spark.range(0, ROWS, 1, 1).write().mode("overwrite").parquet(source);
    return () -> {
      Path table = Files.createTempDirectory(folder, "table");
      VoidFunction2<Dataset<Row>, Long> each =
          (batch, number) ->
              batch
                  .join(spark.table("p"), "id")
                  .write()
                  .mode("overwrite")
                  .parquet(table.toString());
      spark
          .readStream()
          .schema("id long")
          .parquet(source)
          .writeStream()
          .option("checkpointLocation", table + "-progress")
          .trigger(Trigger.AvailableNow())
          .foreachBatch(each)
          .start()
          .awaitTermination(TimeUnit.MINUTES.toMillis(2));
      return read(spark, table);
    };
  }

  /** File by file, in the order of their tasks. */
  private static Result read(SparkSession spark, Path table) {
    File[] files = table.toFile().listFiles((parent, name) -> name.matches("part-.*parquet"));
    List<Row> rows =
        new ArrayList<>(
            spark
                .read()
                .parquet(table.toString())
                .selectExpr("substr(_metadata.file_name, 1, 10)", "*")
                .collectAsList());
    rows.sort(Comparator.comparing(row -> row.getString(0)));
    return new Result(Result.of(rows).rows(), Stream.of(files).mapToLong(File::length).sum());
  }
}

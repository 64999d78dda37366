package io.weft.spark;

import io.weft.spark.testing.Plans;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.FileSourceScanExec;

/** Seeded broadcast joins. Each returns lines that stock Spark and Weft must agree on. */
final class BroadcastJoins {
  /** Each makes key columns of a number {@code n}. */
  static final List<String> DENSE = List.of("n");

  static final List<String> SPARSE = List.of("xxhash64(n)");
  static final List<String> TEXT = List.of("repeat(string(n), int(n % 7))");
  static final List<List<String>> EVERY_KEY =
      List.of(
          DENSE,
          SPARSE,
          TEXT,
          List.of("get(array(-9223372036854775808, 9223372036854775807, 0, n), int(n % 4))"),
          List.of("int(n - 20)", "smallint(n % 5)"),
          List.of("n", "-n", "n % 2 = 0"),
          List.of("get(array(double('NaN'), -0d, 0d, n), int(n % 4))", "float(n % 3)"),
          List.of("cast(n AS decimal(38, 9))", "binary(string(n))"),
          List.of("date_from_unix_date(int(n))", "timestamp_micros(n)"),
          List.of("array(n, NULL)", "named_struct('s', string(n))"),
          List.of("concat(if(id % 2 = 0, 'a', 'A'), n) COLLATE UTF8_LCASE"));

  private static final List<String> JOINS =
      List.of(
          "SELECT /*+ BROADCAST(b) */ p.id, b.id, b.v FROM p JOIN b ON %s",
          "SELECT /*+ BROADCAST(b) */ p.id, b.id, b.v FROM p LEFT JOIN b ON %s AND p.id < 3 * b.id",
          "SELECT /*+ BROADCAST(b) */ p.id, b.id, b.v FROM b RIGHT JOIN p ON %s",
          "SELECT /*+ BROADCAST(b) */ p.id FROM p LEFT SEMI JOIN b ON %s",
          "SELECT /*+ BROADCAST(b) */ p.id FROM p LEFT ANTI JOIN b ON %s AND p.id < 3 * b.id",
          "SELECT p.id FROM p WHERE p.id < 5 OR EXISTS (SELECT 1 FROM b WHERE %s)");

  private BroadcastJoins() {}

  /**
   * Each key with unique and repeated values, under every join type in turn, both compiled and not.
   */
  static List<String> ofKeys(SparkSession spark, long seed, List<List<String>> keys) {
    List<String> lines = new ArrayList<>();
    Random random = new Random(seed);
    int turn = 0;
    for (List<String> key : keys) {
      String equal =
          IntStream.range(0, key.size())
              .mapToObj(i -> "p.k" + i + " = b.k" + i)
              .collect(Collectors.joining(" AND "));
      for (boolean unique : List.of(true, false)) {
        int rows = 1 + random.nextInt(3000);
        view(
            spark,
            "b",
            rows,
            unique ? "id" : "pmod(hash(id, %d), %d)".formatted(random.nextInt(), 1 + rows / 3),
            key);
        view(
            spark,
            "p",
            1000,
            "pmod(hash(id, %d), %d) - 2".formatted(random.nextInt(), rows + 9),
            key);
        for (boolean compiled : List.of(true, false)) {
          spark.conf().set("spark.sql.codegen.wholeStage", compiled);
          lines.add(
              run(
                  spark,
                  JOINS.get((turn + turn / JOINS.size() / 2) % JOINS.size()).formatted(equal)));
          turn++;
        }
      }
    }
    spark.conf().unset("spark.sql.codegen.wholeStage");
    return lines;
  }

  /** Every join type on both kinds of table, and those that Spark short-cuts. */
  static List<String> ofEveryType(SparkSession spark) {
    List<String> lines = new ArrayList<>();
    for (List<String> key : List.of(SPARSE, TEXT)) {
      view(spark, "b", 200, "id % 70", key);
      view(spark, "p", 300, "id % 110", key);
      for (boolean compiled : List.of(true, false)) {
        spark.conf().set("spark.sql.codegen.wholeStage", compiled);
        JOINS.forEach(join -> lines.add(run(spark, join.formatted("p.k0 = b.k0"))));
        for (String filter : List.of("k0 IS NOT NULL", "true", "id * id = 2")) {
          lines.add(
              run(
                  spark,
                  "SELECT id FROM p WHERE k0 NOT IN (SELECT k0 FROM b WHERE " + filter + ")"));
        }
      }
    }
    spark.conf().unset("spark.sql.codegen.wholeStage");
    return lines;
  }

  static void writePartitioned(SparkSession spark, Path folder) {
    spark
        .range(0, 600, 1, 1)
        .selectExpr("id", "int(id % 4) AS x", "int(id % 3) AS y", "concat('s', id % 2) AS s")
        .write()
        .partitionBy("x", "y", "s")
        .parquet(folder.toString());
  }

  /**
   * W10: pruning on one long, on two keys that share a long, and on a row; a reuse; an empty side.
   */
  static List<String> thatPruneAndReuse(SparkSession spark, Path partitioned) {
    spark.read().parquet(partitioned.toString()).createOrReplaceTempView("f");
    spark
        .range(24)
        .selectExpr(
            "id",
            "int(id % 4) AS x",
            "int(id % 3) AS y",
            "concat('s', id % 2) AS s",
            "hash(id) % 5 AS pick")
        .createOrReplaceTempView("d");
    return Stream.of(
            "SELECT f.id, d.id FROM f JOIN d USING (x) WHERE d.id IN (1, 5, 2)",
            "SELECT f.id, d.id FROM f JOIN d USING (x, y) WHERE d.id IN (1, 6)",
            "SELECT f.id, d.id FROM f JOIN d USING (s, y) WHERE d.id IN (1, 7)",
            "SELECT f.id FROM f JOIN d a ON f.id = a.id JOIN d b ON f.x = b.id",
            "SELECT f.id FROM f JOIN d USING (x) WHERE d.id * d.id = 2")
        .map(query -> run(spark, query.replace("SELECT", "SELECT /*+ BROADCAST(d, a, b) */")))
        .toList();
  }

  static void view(SparkSession spark, String name, int rows, String number, List<String> key) {
    List<String> columns = new ArrayList<>(List.of("id", "repeat('v', int(id % 20)) AS v"));
    key.forEach(
        column ->
            columns.add(
                "if(id % 50 = 7, NULL, %s) AS k%d"
                    .replace("% ", "%% ")
                    .formatted(column, columns.size() - 2)));
    spark
        .range(0, rows, 1, 2)
        .selectExpr("id", "bigint(" + number + ") AS n")
        .selectExpr(columns.toArray(String[]::new))
        .createOrReplaceTempView(name);
  }

  /** The rows in their order, the final plan's nodes, and the files that its scans read. */
  private static String run(SparkSession spark, String query) {
    Dataset<Row> result = spark.sql(query);
    List<Row> rows = result.collectAsList();
    List<String> plan =
        Plans.nodes(result).stream()
            .map(
                node ->
                    node instanceof FileSourceScanExec
                        ? "files=" + node.metrics().apply("numFiles").value()
                        : node.nodeName())
            .toList();
    return query + " " + rows.size() + " rows " + rows.toString().hashCode() + " " + plan;
  }
}

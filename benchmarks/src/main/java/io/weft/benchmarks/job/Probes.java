package io.weft.benchmarks.job;

import static org.apache.spark.sql.functions.broadcast;

import java.util.Optional;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Joins whose table is broadcast once and then probed by every run, so that a warm run times the
 * probes.
 */
final class Probes {
  static final String NAMES = "probe-(dense|sparse|text)";

  private Probes() {}

  static Workload create(SparkSession spark, String name, double scale) {
    long rows = (long) Math.max(1, 1e6 * scale);
    String key =
        switch (name) {
          case "probe-dense" -> "%s";
          case "probe-sparse" -> "xxhash64(%s)";
          default -> "concat('key-', %s)";
        };
    Dataset<Row> table = spark.range(rows).selectExpr(key.formatted("id") + " AS k", "id AS v");
    // A fifth of the probes miss, and a thousandth of the rest leave the join.
    Dataset<Row> joined =
        spark
            .range(0, 10 * rows, 1, 8)
            .selectExpr("id", key.formatted("pmod(hash(id), " + (rows + rows / 4) + ")") + " AS k")
            .join(broadcast(table), "k")
            .where("(id + v) % 1000 = 0");
    return () -> Optional.of(Long.toString(joined.queryExecution().toRdd().count()));
  }
}

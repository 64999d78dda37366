package io.weft.spark;

import static org.apache.spark.sql.functions.col;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Plans;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AQEShuffleReadExec;
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec;
import org.apache.spark.sql.execution.joins.SortMergeJoinExec;
import org.apache.spark.sql.types.StructType;

/** SQL jobs whose result, as lines of text, must be the same with Weft as without. */
enum SqlScenario {
  EVERY_TYPE_AS_THE_KEY {
    @Override
    List<String> run(SparkSession spark) {
      List<String> lines = new ArrayList<>();
      for (String values : AWKWARD_VALUES.lines().toList()) {
        Dataset<Row> keys =
            spark.sql(
                "SELECT posexplode(array(%s, NULL)) AS (pos, k) FROM range(0, 2, 1, 2)"
                    .formatted(values));
        lines.addAll(
            rows(
                keys.repartition(3, col("k"))
                    .selectExpr("spark_partition_id()", "pos", "to_json(struct(k))")));
      }
      return lines;
    }
  },
  LIMIT_JOIN_AND_AGGREGATE {
    @Override
    List<String> run(SparkSession spark) {
      spark.conf().set("spark.sql.autoBroadcastJoinThreshold", "-1");
      spark.conf().set("spark.sql.adaptive.autoBroadcastJoinThreshold", "1m");
      // With two, four of eight equal partitions would be exactly AQE's target size.
      spark.conf().set("spark.sql.adaptive.coalescePartitions.minPartitionNum", "3");
      spark
          .range(0, 150_000, 1, 3)
          .selectExpr("id", "id % 50000 AS k", "md5(string(id)) AS s")
          .createOrReplaceTempView("t");
      List<String> lines = new ArrayList<>();
      for (String query :
          List.of(
              "SELECT count(s) FROM (SELECT * FROM (SELECT /*+ REPARTITION(5, k) */ * FROM t) LIMIT 1234)",
              "SELECT count(*), max(a.s), min(b.s) FROM t a JOIN t b ON a.k = b.id",
              "SELECT sum(hash(k, n, m)) FROM (SELECT k, count(*) n, max(s) m FROM t GROUP BY k)",
              "SELECT * FROM (SELECT /*+ REPARTITION(5) */ * FROM t) ORDER BY s LIMIT 3")) {
        Dataset<Row> result = spark.sql(query);
        lines.addAll(rows(result));
        for (SparkPlan node : Plans.nodes(result)) {
          if (node instanceof ShuffleQueryStageExec stage) {
            var statistics = stage.getRuntimeStatistics();
            lines.add(
                "stage of "
                    + statistics.rowCount()
                    + " rows, "
                    + statistics.sizeInBytes()
                    + " bytes");
          } else if (node instanceof SortMergeJoinExec) {
            // Weft's hash join is one too.
            lines.add("shuffled join");
          } else if (node.nodeName().contains("Join") || node.nodeName().contains("Limit")) {
            lines.add(node.nodeName());
          }
        }
      }
      return lines;
    }
  },
  SKEWED_JOIN {
    @Override
    List<String> run(SparkSession spark) {
      splitSmallPartitions(spark);
      return rowsAndReads(
          spark.sql(
              "SELECT count(*), sum(hash(id, s, v)) FROM skewed JOIN (SELECT id k, -id v FROM range(1000)) USING (k)"));
    }
  },
  REBALANCE {
    @Override
    List<String> run(SparkSession spark) {
      splitSmallPartitions(spark);
      return rowsAndReads(spark.sql("SELECT /*+ REBALANCE(k) */ id, k, s FROM skewed"));
    }
  },
  LOCAL_READ {
    @Override
    List<String> run(SparkSession spark) {
      splitSmallPartitions(spark);
      spark.conf().set("spark.sql.adaptive.autoBroadcastJoinThreshold", "1m");
      spark.conf().set("spark.sql.adaptive.nonEmptyPartitionRatioForBroadcastJoin", "0");
      return rowsAndReads(
          spark.sql(
              "SELECT id, s, v FROM skewed JOIN (SELECT id k, -id v FROM range(1000)) USING (k)"));
    }
  },
  NO_COLUMNS_NO_ROWS_NO_MAPS {
    @Override
    List<String> run(SparkSession spark) {
      spark
          .conf()
          .set(
              "spark.sql.optimizer.excludedRules",
              "org.apache.spark.sql.catalyst.optimizer.PropagateEmptyRelation");
      JavaRDD<Row> noMaps = JavaSparkContext.fromSparkContext(spark.sparkContext()).emptyRDD();
      return Stream.of(
              spark.range(0, 100_001, 1, 3).select().repartition(7),
              spark.range(0, 1000, 1, 10).where("id = 555").repartition(4, col("id")),
              spark.range(0, 1000, 1, 3).where("id * id = 2").repartition(4, col("id")),
              spark
                  .createDataFrame(noMaps, StructType.fromDDL("id long"))
                  .repartition(4, col("id")))
          .map(rows -> rows.count() + " " + rows.javaRDD().count())
          .toList();
    }
  },
  ONE_TO_TEN_THOUSAND_PARTITIONS {
    @Override
    List<String> run(SparkSession spark) {
      List<String> lines = new ArrayList<>();
      for (int partitions : new int[] {1, 200, 201, 2000, 2001, 10_000}) {
        Dataset<Row> shuffled =
            spark.range(0, 30_000, 1, 2).repartition(partitions, col("id")).select(col("id"));
        // Few tasks, each reading many partitions one by one.
        JavaRDD<Long> hashes =
            shuffled
                .queryExecution()
                .toRdd()
                .toJavaRDD()
                .mapPartitionsWithIndex(
                    (index, rows) -> {
                      long sum = 0;
                      while (rows.hasNext()) {
                        sum += (rows.next().getLong(0) + 1) * (index + 1);
                      }
                      return List.of(sum).iterator();
                    },
                    false);
        lines.add(partitions + " " + hashes.coalesce(2).reduce(Long::sum));
      }
      return lines;
    }
  },
  ROWS_LONGER_THAN_A_FRAME {
    @Override
    List<String> run(SparkSession spark) {
      String length = "if(id % 50 = 0, 100000, if(id % 2 = 0, 2040 + id % 16, id))";
      return rows(
          spark
              .range(0, 200, 1, 2)
              .selectExpr("id", "repeat(md5(string(id)), int(" + length + ")) AS s")
              .repartition(3, col("id"))
              .selectExpr("id", "md5(s)"));
    }
  },
  A_LIMIT_STOPS_BEFORE_A_BAD_ROW {
    @Override
    List<String> run(SparkSession spark) {
      Dataset<Long> ids = spark.range(0, 100, 1, 1);
      // Being random, it is not pushed below a shuffle.
      String filter = "10 / (50 - id) + rand(1) > 0";
      return Stream.of(
              ids.where(filter).limit(2).repartition(2, col("id")).toDF(),
              ids.repartition(1).where(filter).limit(2).selectExpr("sum(id)"))
          .flatMap(result -> rows(result).stream())
          .toList();
    }
  },

  GLOBAL_SORT {
    @Override
    List<String> run(SparkSession spark) {
      return spark
          .sql("SELECT md5(string(id)) s FROM range(0, 20000, 1, 3) ORDER BY s")
          .as(Encoders.STRING())
          .collectAsList();
    }
  };

  /** One type on each line. */
  static final String AWKWARD_VALUES =
      """
      true, false
      -128Y, 0Y, 127Y
      -32768S, 0S, 32767S
      -2147483648, -1, 0, 2147483647
      -9223372036854775808L, 0L, 9223372036854775807L
      float('NaN'), float('-0.0'), 0F, float('inf'), float('-inf'), 1.4E-45F
      double('NaN'), double('-0.0'), 0D, double('inf'), double('-inf'), 4.9E-324D
      0BD, -0.01BD, 9999999999999999.99BD
      0BD, 1E-10BD, -9999999999999999999999999999.9999999999BD
      '', ' ', 'a', 'abcdefgh', 'abcdefghi', 'é日本😀', char(0), string(X'FF80')
      'a' COLLATE UTF8_LCASE, 'A' COLLATE UTF8_LCASE, 'ß' COLLATE UTF8_LCASE
      X'', X'00', X'FFFEFD', X'0001020304050607FF'
      DATE '0001-01-01', DATE '1582-10-10', DATE '1970-01-01', DATE '9999-12-31'
      TIMESTAMP '0001-01-01 00:00:00', TIMESTAMP '1969-12-31 23:59:59.999999'
      TIMESTAMP_NTZ '1970-01-01 00:00:00', TIMESTAMP_NTZ '9999-12-31 23:59:59.999999'
      INTERVAL '0-0' YEAR TO MONTH, INTERVAL '-178956970-8' YEAR TO MONTH
      INTERVAL '0' SECOND, INTERVAL '-0.000001' SECOND
      make_interval(0), make_interval(1, -2, 3, 4, 5, 6, 7.5)
      NULL
      array(), array(NULL), array(0D, double('-0.0'), double('NaN'))
      array(array()), array(NULL, array('', NULL))
      map(), map('a', NULL), map('b', 1, 'a', 2)
      named_struct('a', NULL, 'b', array()), named_struct('a', 1.5BD, 'b', array(struct('x')))""";

  private static final Map<SqlScenario, List<String>> STOCK = new EnumMap<>(SqlScenario.class);

  abstract List<String> run(SparkSession spark);

  /** Runs every scenario on stock Spark, once in this JVM, while no other Spark is running. */
  static synchronized Map<SqlScenario, List<String>> stockResults(List<SqlScenario> wanted) {
    if (!STOCK.keySet().containsAll(wanted)) {
      try (Cluster stock = Cluster.stock()) {
        for (SqlScenario scenario : wanted) {
          STOCK.computeIfAbsent(scenario, each -> each.run(stock.spark.newSession()));
        }
      }
    }
    return STOCK;
  }

  static List<String> rows(Dataset<Row> result) {
    return result.collectAsList().stream().map(Row::toString).sorted().toList();
  }

  static void splitSmallPartitions(SparkSession spark) {
    spark.conf().set("spark.sql.autoBroadcastJoinThreshold", "-1");
    spark.conf().set("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes", "500k");
    spark.conf().set("spark.sql.adaptive.advisoryPartitionSizeInBytes", "500k");
    spark.conf().set("spark.sql.adaptive.coalescePartitions.minPartitionSize", "1k");
    spark
        .range(0, 60_000, 1, 6)
        .selectExpr("id", "if(id % 10 < 8, 7, id % 1000) AS k", "md5(string(id)) AS s")
        .createOrReplaceTempView("skewed");
  }

  /** The kinds of read that AQE chose, then the rows. */
  static List<String> rowsAndReads(Dataset<Row> result) {
    List<String> rows = rows(result);
    Set<String> reads = new TreeSet<>();
    for (SparkPlan node : Plans.nodes(result)) {
      if (node instanceof AQEShuffleReadExec read
          && (read.hasSkewedPartition() || read.isLocalRead())) {
        reads.add(read.isLocalRead() ? "local read" : "split read");
      }
    }
    return Stream.concat(reads.stream(), rows.stream()).toList();
  }
}

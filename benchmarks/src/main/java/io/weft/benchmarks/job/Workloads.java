package io.weft.benchmarks.job;

import static io.weft.benchmarks.job.Queries.digest;
import static org.apache.spark.sql.functions.col;

import io.weft.spark.SharedTable;
import io.weft.spark.Weft;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import scala.Tuple2;
import scala.jdk.javaapi.CollectionConverters;

/** The workloads, by name. Sizes are for scale 1. */
public final class Workloads {
  public static final String NAMES =
      "narrow-N, wide-N, summed-N, shared-N, merge-join, join-sink, rdd-pairs, broadcast-256M, broadcast-join, probe-dense, probe-sparse, probe-text, tiny, tpch, tpch-joins, tpch-q1 to tpch-q22, tpcds-joins, sort, window, pagerank, many-groups, distinct-counts, text-lists, upsert, delta-merge, few-groups, skewed-key, text-keys, rollup, everyday, tpcds-everyday, tpcds-mixed, tpcds-held-out";

  private static final Pattern REPARTITION =
      Pattern.compile("(narrow|wide|summed|shared)-([1-9]\\d{0,5})");
  private static final Pattern OTHERS =
      Pattern.compile(
          "merge-join|join-sink|rdd-pairs|tiny|broadcast-(256M|join)|tpch(-joins|-q([1-9]|1\\d|2[0-2]))?|tpcds-(joins|everyday|mixed|held-out)|sort|window|pagerank|delta-merge|everyday");

  /** Each joins two or more of the tables of sales and returns. */
  private static final int[] TPCDS_JOINS = {25, 29, 40, 49, 50, 78, 80, 85, 93, 94};

  private static final String SORT =
      """
      SELECT l_orderkey, l_linenumber, l_partkey, l_extendedprice, l_shipdate FROM lineitem
      ORDER BY l_extendedprice, l_orderkey, l_linenumber""";

  /** Keeps the latest line of each part and supplier. */
  private static final String WINDOW =
      """
      SELECT count(*), sum(l_orderkey), sum(l_extendedprice) FROM (
        SELECT *, row_number() OVER (
          PARTITION BY l_partkey, l_suppkey ORDER BY l_shipdate DESC, l_orderkey, l_linenumber) AS n
        FROM lineitem)
      WHERE n = 1""";

  private static final int MAP_TASKS = 8;

  private static final String[] SUMS = {
    "sum(l_orderkey)",
    "sum(l_suppkey)",
    "max(l_extendedprice)",
    "max(l_discount)",
    "max(l_shipdate)",
    "max(l_commitdate)"
  };
  private static final String MERGE_JOIN =
      """
      SELECT /*+ MERGE(orders) */ o_orderpriority, count(*), sum(l_extendedprice)
      FROM lineitem JOIN orders ON l_orderkey = o_orderkey GROUP BY o_orderpriority""";
  private static final String JOIN_SINK =
      "SELECT * FROM lineitem JOIN orders ON l_orderkey = o_orderkey";
  private static final String BROADCAST_JOIN =
      """
      SELECT /*+ BROADCAST(partsupp) */ count(*), sum(ps_supplycost)
      FROM lineitem JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey
      WHERE l_shipdate < DATE '1993-01-01'""";

  private static final String TINY =
      """
      SELECT a.id %% 7 + %d, count(*) FROM range(1000) a JOIN range(100) b ON a.id = b.id
      GROUP BY 1""";

  private final SparkSession spark;
  private final JavaSparkContext context;
  private final double scale;

  Workloads(SparkSession spark, double scale) {
    this.spark = spark;
    this.context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    this.scale = scale;
  }

  public static boolean exists(String name) {
    return REPARTITION.matcher(name).matches()
        || OTHERS.matcher(name).matches()
        || Aggregates.QUERIES.containsKey(name)
        || name.matches(Probes.NAMES);
  }

  /** Whether the workload still makes sense with its shuffles and broadcasts left out. */
  public static boolean hasFloor(String name) {
    return !name.matches(Probes.NAMES)
        && !Aggregates.QUERIES.containsKey(name)
        && !name.matches("tiny|sort|join-sink|pagerank|delta-merge");
  }

  public static boolean needsWeft(String name) {
    return name.startsWith("shared-");
  }

  public static Optional<DataSet> dataSet(String name) {
    return name.matches("narrow-.*|probe-.*|tiny|rdd-pairs|broadcast-256M|pagerank")
        ? Optional.empty()
        : Optional.of(name.startsWith("tpcds") ? DataSet.TPCDS : DataSet.TPCH);
  }

  Workload create(String name, boolean withoutShuffle) {
    Matcher repartition = REPARTITION.matcher(name);
    if (repartition.matches()) {
      boolean narrow = repartition.group(1).equals("narrow");
      Dataset<Row> rows = narrow ? twoLongs() : spark.table("lineitem");
      int partitions = Integer.parseInt(repartition.group(2));
      Supplier<Dataset<Row>> shuffled =
          () ->
              withoutShuffle ? rows : rows.repartition(partitions, col(narrow ? "k" : "l_partkey"));
      return switch (repartition.group(1)) {
        case "summed" -> () -> Optional.of(digest(shuffled.get().selectExpr(SUMS)));
        case "shared" -> () -> share(shuffled.get());
        default -> discard(shuffled.get());
      };
    }
    if (name.matches(Probes.NAMES)) {
      return Probes.create(spark, name, scale);
    } else if (Aggregates.QUERIES.containsKey(name)) {
      return inAnyPartitions(spark.sql(Aggregates.QUERIES.get(name)));
    }
    return switch (name) {
      case DeltaMerge.NAME -> new DeltaMerge(spark);
      case "rdd-pairs" -> rddPairs(withoutShuffle);
      case "broadcast-256M" -> withoutShuffle ? residentArray() : broadcastArray();
      case "sort" -> sorted(spark.sql(SORT));
      case "join-sink" -> inAnyPartitions(spark.sql(JOIN_SINK));
      case "pagerank" -> new PageRank(context, scale);
      default ->
          withoutShuffle ? scans(queryTexts(name).values()) : new Queries(spark, queryTexts(name));
    };
  }

  private static Map<String, String> queryTexts(String name) {
    return switch (name) {
      case "merge-join" -> Map.of(name, MERGE_JOIN);
      case "broadcast-join" -> Map.of(name, BROADCAST_JOIN);
      case "everyday" -> Everyday.overTpch();
      case "tpcds-everyday" -> Everyday.overTpcds();
      case "tpcds-mixed" -> Everyday.mixed();
      case "tpcds-held-out" -> Everyday.heldOut();
      case "window" -> Map.of(name, WINDOW);
      case "tiny" ->
          new TreeMap<>(
              IntStream.range(0, 10)
                  .boxed()
                  .collect(Collectors.toMap(n -> "tiny-" + n, TINY::formatted)));
      case "tpch" -> Queries.of("tpch", IntStream.rangeClosed(1, 22));
      case "tpch-joins" -> Queries.of("tpch", IntStream.of(3, 5, 9));
      case "tpcds-joins" -> Queries.of("tpcds", IntStream.of(TPCDS_JOINS));
      default ->
          Queries.of("tpch", IntStream.of(Integer.parseInt(name.substring("tpch-q".length()))));
    };
  }

  private Dataset<Row> twoLongs() {
    return spark
        .range(0, (long) (20e6 * scale), 1, MAP_TASKS)
        .selectExpr("id AS k", "id * 31 AS v");
  }

  private static Optional<String> share(Dataset<Row> rows) {
    SharedTable table = Weft.share(rows);
    table.release();
    return Optional.of(table.schema().simpleString());
  }

  private static Workload sorted(Dataset<Row> rows) {
    // Partitions' bounds come from a sample, so the digest is of each row and its place among all.
    return discard(
        rows,
        () ->
            rows.javaRDD()
                .zipWithIndex()
                .map(row -> row._1().hashCode() * (row._2() + 1))
                .reduce(Long::sum)
                .toString());
  }

  private static Workload inAnyPartitions(Dataset<Row> rows) {
    // AQE draws partitions' bounds by size, and a key's rows come as they were fetched.
    return discard(rows, () -> digest(rows.selectExpr("count(*)", "sum(hash(*))")));
  }

  private static Workload discard(Dataset<Row> rows) {
    return discard(
        rows,
        () ->
            digest(
                rows.selectExpr("hash(spark_partition_id(), *) AS h")
                    .selectExpr("count(*)", "sum(h)")));
  }

  private static Workload discard(Dataset<Row> rows, Supplier<String> digest) {
    return new Workload() {
      @Override
      public Optional<String> run() {
        rows.write().format("noop").mode("overwrite").save();
        return Optional.empty();
      }

      @Override
      public String check() {
        return digest.get();
      }
    };
  }

  /** Reads the columns that each query reads, and does nothing with them. */
  private Workload scans(Collection<String> texts) {
    return () -> {
      for (String text : texts) {
        for (SparkPlan leaf :
            CollectionConverters.asJava(
                spark.sql(text).queryExecution().sparkPlan().collectLeaves())) {
          leaf.executeColumnar().count();
        }
      }
      return Optional.empty();
    };
  }

  private Workload rddPairs(boolean withoutShuffle) {
    int perTask = (int) (4e6 * scale / MAP_TASKS);
    Supplier<JavaPairRDD<Long, byte[]>> shuffled =
        () -> {
          JavaPairRDD<Long, byte[]> pairs =
              context
                  .parallelize(IntStream.range(0, MAP_TASKS).boxed().toList(), MAP_TASKS)
                  .flatMapToPair(task -> randomPairs(task, perTask));
          return withoutShuffle ? pairs : pairs.partitionBy(new HashPartitioner(64));
        };
    return new Workload() {
      @Override
      public Optional<String> run() {
        shuffled.get().count();
        return Optional.empty();
      }

      @Override
      public String check() {
        return shuffled
            .get()
            .map(
                pair ->
                    (pair._1() + Arrays.hashCode(pair._2())) * (TaskContext.getPartitionId() + 1))
            .reduce(Long::sum)
            .toString();
      }
    };
  }

  private static java.util.Iterator<Tuple2<Long, byte[]>> randomPairs(int task, int count) {
    SplittableRandom random = new SplittableRandom(task);
    return IntStream.range(0, count)
        .mapToObj(
            i -> {
              byte[] value = new byte[90];
              random.nextBytes(value);
              return new Tuple2<>(random.nextLong(), value);
            })
        .iterator();
  }

  private static long[] arrayOfScale(double scale) {
    long[] values = new long[(int) Math.max(1, (32 << 20) * scale)];
    Arrays.setAll(values, i -> i * 0x9E3779B97F4A7C15L);
    return values;
  }

  private Workload broadcastArray() {
    long[] values = arrayOfScale(scale);
    return () -> {
      Broadcast<long[]> broadcast = context.broadcast(values);
      long sum = sumInFourTasks(broadcast);
      broadcast.destroy(/* blocking= */ true);
      return Optional.of(Long.toString(sum));
    };
  }

  /** After its first run, the executors hold the array already. */
  private Workload residentArray() {
    Broadcast<long[]> broadcast = context.broadcast(arrayOfScale(scale));
    return () -> {
      sumInFourTasks(broadcast);
      return Optional.empty();
    };
  }

  private long sumInFourTasks(Broadcast<long[]> broadcast) {
    return context
        .parallelize(List.of(0, 1, 2, 3), 4)
        .map(task -> Arrays.stream(broadcast.value()).sum())
        .reduce(Long::sum);
  }
}

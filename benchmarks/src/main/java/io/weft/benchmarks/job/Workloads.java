package io.weft.benchmarks.job;

import static java.util.Objects.requireNonNull;
import static org.apache.spark.sql.functions.col;

import io.weft.spark.SharedTable;
import io.weft.spark.Weft;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.UUID;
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
      "narrow-N, wide-N, summed-N, shared-N, merge-join, rdd-pairs, broadcast-256M, broadcast-join, probe-dense, probe-sparse, probe-text, tiny, tpch, tpch-q1 to tpch-q22";

  private static final Pattern REPARTITION =
      Pattern.compile("(narrow|wide|summed|shared)-([1-9]\\d{0,5})");
  private static final Pattern OTHERS =
      Pattern.compile(
          "merge-join|rdd-pairs|tiny|broadcast-(256M|join)|tpch(-q([1-9]|1\\d|2[0-2]))?");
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
        || name.matches(Probes.NAMES);
  }

  /** Whether the workload still makes sense with its shuffles and broadcasts left out. */
  public static boolean hasFloor(String name) {
    return !name.matches(Probes.NAMES) && !name.equals("tiny");
  }

  public static boolean needsWeft(String name) {
    return name.startsWith("shared-");
  }

  public static boolean needsTables(String name) {
    return !name.matches("narrow-.*|probe-.*|tiny|rdd-pairs|broadcast-256M");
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
    }
    return switch (name) {
      case "rdd-pairs" -> rddPairs(withoutShuffle);
      case "broadcast-256M" -> withoutShuffle ? residentArray() : broadcastArray();
      default -> withoutShuffle ? scans(queryTexts(name)) : queries(queryTexts(name));
    };
  }

  private static List<String> queryTexts(String name) {
    return switch (name) {
      case "merge-join" -> List.of(MERGE_JOIN);
      case "broadcast-join" -> List.of(BROADCAST_JOIN);
      case "tiny" -> IntStream.range(0, 10).mapToObj(TINY::formatted).toList();
      case "tpch" -> IntStream.rangeClosed(1, 22).mapToObj(n -> tpchQuery("q" + n)).toList();
      default -> List.of(tpchQuery(name.substring("tpch-".length())));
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

  private static Workload discard(Dataset<Row> rows) {
    return new Workload() {
      @Override
      public Optional<String> run() {
        rows.write().format("noop").mode("overwrite").save();
        return Optional.empty();
      }

      @Override
      public String check() {
        return digest(
            rows.selectExpr("hash(spark_partition_id(), *) AS h").selectExpr("count(*)", "sum(h)"));
      }
    };
  }

  private Workload queries(List<String> texts) {
    return () ->
        Optional.of(
            texts.stream().map(text -> digest(spark.sql(text))).collect(Collectors.joining(" ")));
  }

  /** Reads the columns that each query reads, and does nothing with them. */
  private Workload scans(List<String> texts) {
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

  /** The build takes the texts from Spark's {@code spark-sql} tests jar. */
  private static String tpchQuery(String name) {
    try (InputStream text =
        requireNonNull(Workloads.class.getResourceAsStream("/tpch/" + name + ".sql"))) {
      return new String(text.readAllBytes(), StandardCharsets.UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The row count and a hash. Sorted, because a query's order may leave ties. */
  private static String digest(Dataset<Row> result) {
    List<String> rows = result.collectAsList().stream().map(Row::toString).sorted().toList();
    return rows.size()
        + ":"
        + UUID.nameUUIDFromBytes(String.join("\n", rows).getBytes(StandardCharsets.UTF_8));
  }
}

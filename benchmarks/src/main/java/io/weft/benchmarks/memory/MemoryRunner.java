package io.weft.benchmarks.memory;

import static org.apache.spark.sql.functions.broadcast;

import io.weft.fabric.Team;
import io.weft.spark.Weft;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.util.ArrowUtils;

/**
 * Arguments: {@code arrow} or {@code join}, the scale, and the file for the result. That is how
 * much the executors' proportional set sizes have grown together once each has read all of the
 * broadcast.
 */
public final class MemoryRunner {
  public static final int EXECUTORS = 4;

  private static final long BYTES = 512L << 20;
  private static final int JOIN_ROW_BYTES = 136;

  private MemoryRunner() {}

  public static void main(String[] args) throws IOException {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      long bytes = (long) (BYTES * Double.parseDouble(args[1]));
      // A small one first, so that loading and compiling classes is not counted.
      growth(spark, args[0], bytes / 500);
      Files.writeString(Path.of(args[2]), Long.toString(growth(spark, args[0], bytes)));
    }
  }

  private static long growth(SparkSession spark, String subject, long bytes) {
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    JavaRDD<Long> reads =
        subject.equals("arrow") ? arrowReads(context, bytes) : joinReads(spark, bytes);
    long before =
        Weft.runTeam(context, EXECUTORS, MemoryRunner::proportionalSize).stream()
            .mapToLong(size -> size)
            .sum();
    JavaRDD<Long> sizes =
        Weft.mapInTeam(
            reads,
            (team, values) -> {
              values.forEachRemaining(value -> {});
              return List.of(proportionalSize(team)).iterator();
            });
    return sizes.reduce(Long::sum) - before;
  }

  private static JavaRDD<Long> arrowReads(JavaSparkContext context, long bytes) {
    int rows = (int) (bytes / Long.BYTES);
    SplittableRandom random = new SplittableRandom(1);
    BigIntVector vector = new BigIntVector("n", ArrowUtils.rootAllocator());
    vector.allocateNew(rows);
    IntStream.range(0, rows).forEach(row -> vector.set(row, random.nextInt(1 << 30)));
    vector.setValueCount(rows);
    VectorSchemaRoot root = VectorSchemaRoot.of(vector);
    JavaRDD<Integer> tasks = context.parallelize(Collections.nCopies(EXECUTORS, 0), EXECUTORS);
    if (context.getConf().getBoolean("spark.weft.broadcast.enabled", true)) {
      Broadcast<VectorSchemaRoot> table = context.broadcast(root);
      return tasks.map(task -> sum(table.value()));
    }
    // Weft carries a bare root even when its broadcasts are off.
    Broadcast<VectorSchemaRoot[]> tables = context.broadcast(new VectorSchemaRoot[] {root});
    return tasks.map(task -> sum(tables.value()[0]));
  }

  private static long sum(VectorSchemaRoot table) {
    BigIntVector vector = (BigIntVector) table.getVector(0);
    return IntStream.range(0, table.getRowCount()).mapToLong(vector::get).sum();
  }

  /** Making the RDD builds and broadcasts the table, so that is over before the first reading. */
  private static JavaRDD<Long> joinReads(SparkSession spark, long bytes) {
    long rows = bytes / JOIN_ROW_BYTES;
    Dataset<Row> table =
        spark.range(0, rows, 1, 32).selectExpr("id AS k", "repeat(md5(string(id)), 3) AS text");
    return spark
        .range(0, rows * EXECUTORS, 1, EXECUTORS)
        .selectExpr("id % " + rows + " AS k")
        .join(broadcast(table), "k")
        .selectExpr("xxhash64(k, text)")
        .as(Encoders.LONG())
        .javaRDD();
  }

  /** Read while all members hold the same, and with the JVM's garbage given back to the system. */
  private static long proportionalSize(Team team) throws IOException, InterruptedException {
    team.barrier();
    System.gc();
    Thread.sleep(2000);
    team.barrier();
    String line =
        Files.readAllLines(Path.of("/proc/self/smaps_rollup")).stream()
            .filter(each -> each.startsWith("Pss:"))
            .findAny()
            .orElseThrow();
    team.barrier();
    return Long.parseLong(line.replaceAll("\\D", "")) << 10;
  }
}

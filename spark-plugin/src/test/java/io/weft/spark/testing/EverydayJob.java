package io.weft.spark.testing;

import static org.apache.spark.sql.functions.broadcast;
import static org.apache.spark.sql.functions.col;

import io.weft.arrow.SharedBatch;
import io.weft.fabric.Team;
import io.weft.spark.SharedTable;
import io.weft.spark.Weft;
import io.weft.spark.share.task.BarrierStages;
import java.io.IOException;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Shuffles, joins, broadcasts and uses the API, and fails unless every answer is right. It needs
 * nothing but Spark, Weft and this jar, and two executors with one core each.
 */
public final class EverydayJob {
  public static final int ROWS = 2_000_000;

  private EverydayJob() {}

  public static void main(String[] args) throws IOException {
    try (SparkSession spark =
        SparkSession.builder().config("spark.sql.shuffle.partitions", 8).getOrCreate()) {
      shuffleAndJoin(spark);
      useTheApi(spark);
    }
  }

  public static void shuffleAndJoin(SparkSession spark) {
    Dataset<Row> small = spark.range(100_000).selectExpr("id AS key", "id * 3 AS tripled");
    Row sums =
        spark
            .range(0, ROWS, 1, 4)
            .selectExpr("id", "id % 100000 AS key", "md5(string(id)) AS text")
            .repartition(16, col("id"))
            .join(broadcast(small), "key")
            .selectExpr("sum(id)", "sum(tripled)", "count_if(text = md5(string(id)))")
            .first();
    expect(sums.getLong(0), ROWS * (ROWS - 1L) / 2);
    expect(sums.getLong(1), 3 * (100_000 * 99_999L / 2) * (ROWS / 100_000));
    expect(sums.getLong(2), ROWS);
  }

  public static void useTheApi(SparkSession spark) {
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    Broadcast<long[]> array = context.broadcast(LongStream.range(0, ROWS).toArray());
    Broadcast<VectorSchemaRoot> root;
    SharedBatch batch;
    try (VectorSchemaRoot sevens = filled(7)) {
      root = context.broadcast(sevens);
      batch = Weft.share(sevens);
    }

    List<SharedBatch> sums =
        BarrierStages.<Integer, SharedBatch>mapPartitions(
                context.parallelize(List.of(0, 1), 2),
                unused -> {
                  try (Team team = Weft.team();
                      VectorSchemaRoot view = batch.open();
                      VectorSchemaRoot sum =
                          filled(array.value()[9] + last(root.value()) + last(view))) {
                    team.barrier();
                    return List.of(Weft.share(sum)).iterator();
                  }
                })
            .collect();
    expect(
        context.parallelize(sums, 2).map(each -> last(each.open())).reduce(Long::sum),
        2 * (9 + 7 + 7));

    SharedTable table = Weft.share(spark.range(0, ROWS, 1, 2).repartition(2));
    expect(table.toDataFrame().selectExpr("sum(id)").first().getLong(0), ROWS * (ROWS - 1L) / 2);
  }

  private static VectorSchemaRoot filled(long value) {
    BigIntVector vector = new BigIntVector("n", Weft.allocator());
    vector.allocateNew(ROWS);
    for (int row = 0; row < ROWS; row++) {
      vector.set(row, value);
    }
    vector.setValueCount(ROWS);
    return VectorSchemaRoot.of(vector);
  }

  private static long last(VectorSchemaRoot root) {
    return ((BigIntVector) root.getVector(0)).get(ROWS - 1);
  }

  public static void expect(Object actual, Object expected) {
    if (!actual.toString().equals(expected.toString())) {
      throw new AssertionError("expected " + expected + ", but got " + actual);
    }
  }
}

package io.weft.spark;

import static org.apache.spark.sql.functions.col;

import io.weft.spark.testing.Plans;
import io.weft.spark.testing.RandomTable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.lang3.function.Failable;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeLike;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Seeded schemas, data and partitionings, each as a line that says where every row ended up. */
final class RandomExchanges {
  private static final int SEEDS = 12;

  private RandomExchanges() {}

  /** Half of the tables are read from Parquet files in {@code folder}, written on first use. */
  static List<String> run(SparkSession spark, Path folder, boolean flat) {
    List<String> lines = new ArrayList<>();
    for (int seed = 0; seed < SEEDS; seed++) {
      spark.conf().set("spark.sql.adaptive.enabled", seed % 3 != 0);
      Dataset<Row> table = table(spark, seed, folder, flat);
      int partitions = 2 + seed * 7 % 9;
      String name = "seed " + seed + ", " + table.schema().simpleString();
      lines.add(
          name
              + ", hash "
              + digest(table.repartition(partitions, col("k"), col("id").mod(3)), false));
      lines.add(
          switch (seed / 2 % 3) {
            case 0 ->
                "range " + digest(table.orderBy(col("k").desc(), col("id")).coalesce(1), true);
            case 1 -> "round robin " + digest(table.repartition(partitions), false);
            default -> "single " + digest(table.repartition(1), false);
          });
    }
    return lines;
  }

  static Dataset<Row> table(SparkSession spark, int seed, Path folder, boolean flat) {
    boolean stored = seed % 2 == 1;
    RandomTable table = RandomTable.of(seed, stored);
    Dataset<Row> rows = (flat ? table.flat() : table).frame(spark, 2, 1500);
    if (!stored) {
      return rows;
    }
    String files = folder.resolve((flat ? "flat" : "table") + seed).toString();
    rows.write().mode("ignore").parquet(files);
    return spark.read().parquet(files);
  }

  private static int hashOf(Object value, DataType type) {
    if (value instanceof InternalRow row) {
      StructField[] fields = ((StructType) type).fields();
      return IntStream.range(0, fields.length)
          .mapToObj(
              i ->
                  hashOf(
                      row.isNullAt(i) ? null : row.get(i, fields[i].dataType()),
                      fields[i].dataType()))
          .toList()
          .hashCode();
    } else if (value instanceof ArrayData array) {
      DataType element = ((ArrayType) type).elementType();
      return IntStream.range(0, array.numElements())
          .mapToObj(i -> hashOf(array.isNullAt(i) ? null : array.get(i, element), element))
          .toList()
          .hashCode();
    } else if (value instanceof MapData map) {
      return 31 * hashOf(map.keyArray(), new ArrayType(((MapType) type).keyType(), false))
          + hashOf(map.valueArray(), new ArrayType(((MapType) type).valueType(), true));
    } else if (value != null && type.typeName().startsWith("geometry")) {
      // Its class has no toString, and not every Spark has the class.
      return Arrays.hashCode(
          (byte[]) Failable.call(() -> MethodUtils.invokeMethod(value, "getBytes")));
    }
    return value instanceof byte[] bytes
        ? Arrays.hashCode(bytes)
        : value == null ? -1 : value.toString().hashCode();
  }

  /** Of each row's values and partition, and then of the figures that AQE has for the exchange. */
  static String digest(Dataset<Row> rows, boolean ordered) {
    StructType schema = rows.schema();
    List<Long> hashes =
        rows.queryExecution()
            .toRdd()
            .toJavaRDD()
            .map(row -> (long) hashOf(row, schema) * (TaskContext.getPartitionId() * 2L + 1))
            .collect();
    StringBuilder line =
        new StringBuilder(
            hashes.size()
                + " rows, "
                + (ordered ? hashes : hashes.stream().sorted().toList()).hashCode());
    for (SparkPlan node : Plans.nodes(rows)) {
      if (node instanceof ShuffleExchangeLike exchange) {
        line.append(", ")
            .append(exchange.runtimeStatistics().rowCount())
            .append(" in ")
            .append(exchange.runtimeStatistics().sizeInBytes());
      }
    }
    return line.toString();
  }
}

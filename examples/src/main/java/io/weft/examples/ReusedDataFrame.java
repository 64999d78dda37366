package io.weft.examples;

import static org.apache.spark.sql.functions.desc;

import io.weft.spark.SharedTable;
import io.weft.spark.Weft;
import java.io.IOException;
import java.util.stream.IntStream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * A DataFrame that is computed once, and then read by SQL jobs and by one that works on Arrow.
 *
 * <pre>
 * bin/weft submit --class io.weft.examples.ReusedDataFrame examples/target/weft-examples.jar
 * </pre>
 */
public final class ReusedDataFrame {
  private ReusedDataFrame() {}

  public static void main(String[] args) throws IOException {
    try (SparkSession spark = SparkSession.builder().appName("ReusedDataFrame").getOrCreate()) {
      SharedTable sales =
          Weft.share(
              spark
                  .range(1_000_000)
                  .selectExpr("id % 100 AS store", "id % 100 + 1 AS items", "id % 997 AS cents"));

      long count = sales.toDataFrame().count();
      Row best =
          sales.toDataFrame().groupBy("store").sum("items").orderBy(desc("sum(items)")).head();
      long dearest =
          sales.select("cents").batches().map(ReusedDataFrame::largest).reduce(Math::max);

      sales.release();
      System.out.println(
          count + " sales; store " + best.get(0) + " sold the most; the dearest cost " + dearest);
    }
  }

  private static long largest(VectorSchemaRoot batch) {
    BigIntVector cents = (BigIntVector) batch.getVector("cents");
    return IntStream.range(0, batch.getRowCount()).mapToLong(cents::get).max().orElse(0);
  }
}

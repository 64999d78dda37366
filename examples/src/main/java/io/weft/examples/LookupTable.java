package io.weft.examples;

import io.weft.arrow.SharedBatch;
import io.weft.spark.Weft;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.SparkSession;

/**
 * A price list that the driver builds once, and that every task reads from the same pages.
 *
 * <pre>
 * bin/weft submit --class io.weft.examples.LookupTable examples/target/weft-examples.jar
 * </pre>
 */
public final class LookupTable {
  private static final int PRODUCTS = 1_000_000;
  private static final int ORDERS = 2_000_000;

  private LookupTable() {}

  public static void main(String[] args) throws IOException {
    try (SparkSession spark = SparkSession.builder().appName("LookupTable").getOrCreate()) {
      SharedBatch prices = sharePrices();
      long total =
          spark
              .range(ORDERS)
              .javaRDD()
              .mapPartitions(orders -> List.of(cost(orders, prices)).iterator())
              .reduce(Long::sum);
      prices.release();
      System.out.println(ORDERS + " orders cost " + total + " cents in all");
    }
  }

  private static SharedBatch sharePrices() {
    // From Weft's allocator, so sharing copies nothing.
    try (IntVector cents = new IntVector("cents", Weft.allocator())) {
      cents.allocateNew(PRODUCTS);
      for (int product = 0; product < PRODUCTS; product++) {
        cents.set(product, 1 + product % 10);
      }
      cents.setValueCount(PRODUCTS);
      return Weft.share(VectorSchemaRoot.of(cents));
    }
  }

  private static long cost(Iterator<Long> orders, SharedBatch prices) {
    try (VectorSchemaRoot view = prices.open()) {
      IntVector cents = (IntVector) view.getVector("cents");
      long total = 0;
      while (orders.hasNext()) {
        total += cents.get((int) (orders.next() % PRODUCTS));
      }
      return total;
    }
  }
}

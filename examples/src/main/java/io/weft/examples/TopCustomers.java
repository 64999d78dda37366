package io.weft.examples;

import static org.apache.spark.sql.functions.desc;
import static org.apache.spark.sql.functions.sum;

import java.io.IOException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * An ordinary job, with no mention of Weft: a join and an aggregate over generated orders.
 *
 * <pre>
 * bin/weft submit --class io.weft.examples.TopCustomers examples/target/weft-examples.jar
 * </pre>
 */
public final class TopCustomers {
  private TopCustomers() {}

  public static void main(String[] args) throws IOException {
    try (SparkSession spark = SparkSession.builder().appName("TopCustomers").getOrCreate()) {
      Dataset<Row> customers =
          spark.range(500_000).selectExpr("id AS customer", "concat('customer-', id) AS name");
      Dataset<Row> orders =
          spark.range(2_000_000).selectExpr("id % 500000 AS customer", "id AS cents");
      orders
          .join(customers, "customer")
          .groupBy("name")
          .agg(sum("cents").as("total"))
          .orderBy(desc("total"))
          .show(3);
    }
  }
}

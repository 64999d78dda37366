package io.weft.spark.conf;

import java.util.function.Supplier;
import org.apache.spark.SparkContext;

/** Marks the shuffles of a query whose rows must come in the same order if it is recomputed. */
public final class RepeatableOrder {
  /** A local property, since AQE registers shuffles in other threads. */
  private static final String KEY = "io.weft.repeatableOrder";

  private RepeatableOrder() {}

  public static <T> T during(SparkContext spark, Supplier<T> planning) {
    String before = spark.getLocalProperty(KEY);
    spark.setLocalProperty(KEY, "true");
    try {
      return planning.get();
    } finally {
      spark.setLocalProperty(KEY, before);
    }
  }

  public static boolean isWanted(SparkContext spark) {
    return spark.getLocalProperty(KEY) != null;
  }
}

package io.weft.spark.join;

import io.weft.spark.conf.RepeatableOrder;
import io.weft.spark.rows.RevocableMemory;
import java.util.function.BooleanSupplier;
import org.apache.spark.SparkContext;

/** Decides, on the driver, whether merge joins become hash joins. */
public final class JoinPolicy {
  private final SparkContext spark;
  private final BooleanSupplier isOn;

  public JoinPolicy(SparkContext spark, BooleanSupplier isOn) {
    this.spark = spark;
    this.isOn = isOn;
  }

  /** A shared table's recomputed batches must be the same, whether or not a table fitted. */
  boolean converts() {
    return isOn.getAsBoolean() && !RepeatableOrder.isWanted(spark);
  }

  /** The most that one task's table may be expected to take. Executors enforce the true limit. */
  long tableBytes() {
    long heap =
        spark.isLocal() ? Runtime.getRuntime().maxMemory() : (long) spark.executorMemory() << 20;
    int tasks =
        spark.isLocal()
            ? spark.defaultParallelism()
            : spark.conf().getInt("spark.executor.cores", 1);
    return (long) (heap * RevocableMemory.HEAP_SHARE / tasks);
  }
}

package io.weft.spark.shuffle.read;

import org.apache.spark.SparkConf;

/** Spark's bounds on what one task has asked for and not yet read. */
public record FetchLimits(long bytes, int requests, int blocksPerAddress) {
  public static FetchLimits of(SparkConf conf) {
    return new FetchLimits(
        conf.getSizeAsMb("spark.reducer.maxSizeInFlight", "48m") << 20,
        conf.getInt("spark.reducer.maxReqsInFlight", Integer.MAX_VALUE),
        conf.getInt("spark.reducer.maxBlocksInFlightPerAddress", Integer.MAX_VALUE));
  }
}

package io.weft.spark.conf;

import org.apache.spark.SparkConf;

/** When map output is written as Spark's own data and index files, which outlive an executor. */
public enum OutputFiles {
  NEVER,
  /** As Spark migrates it from an executor that is decommissioned. */
  ON_DECOMMISSIONING,
  /** By its task, since with the external shuffle service Spark expects it to survive any exit. */
  ALWAYS;

  public static OutputFiles of(SparkConf conf) {
    if (conf.getBoolean("spark.shuffle.service.enabled", false)) {
      return ALWAYS;
    }
    return conf.getBoolean("spark.storage.decommission.enabled", false)
        ? ON_DECOMMISSIONING
        : NEVER;
  }
}

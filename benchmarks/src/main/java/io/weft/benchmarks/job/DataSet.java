package io.weft.benchmarks.job;

import java.nio.file.Path;
import java.util.function.BiConsumer;
import org.apache.spark.sql.SparkSession;

/** The tables that a workload reads. */
public enum DataSet {
  TPCH(TpchData.class, TpchData::createViews),
  TPCDS(TpcdsData.class, TpcdsData::createViews);

  private final Class<?> generator;

  @SuppressWarnings("ImmutableEnumChecker") // a static method
  private final BiConsumer<SparkSession, Path> views;

  DataSet(Class<?> generator, BiConsumer<SparkSession, Path> views) {
    this.generator = generator;
    this.views = views;
  }

  /** A job whose arguments are the scale factor and the folder. */
  public Class<?> generator() {
    return generator;
  }

  void createViews(SparkSession spark, Path folder) {
    views.accept(spark, folder);
  }
}

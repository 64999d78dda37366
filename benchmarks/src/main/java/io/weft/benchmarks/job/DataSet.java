package io.weft.benchmarks.job;

import java.nio.file.Path;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** The tables that a workload reads. */
public enum DataSet {
  TPCH(TpchData.class, TpchData::schemas),
  TPCDS(TpcdsData.class, TpcdsData::schemas);

  private final Class<?> generator;

  @SuppressWarnings("ImmutableEnumChecker") // a static method
  private final Supplier<Map<String, StructType>> schemas;

  DataSet(Class<?> generator, Supplier<Map<String, StructType>> schemas) {
    this.generator = generator;
    this.schemas = schemas;
  }

  /** A job whose arguments are the scale factor and the folder. */
  public Class<?> generator() {
    return generator;
  }

  /** Makes each table in {@code folder} a view of the same name. */
  void createViews(SparkSession spark, Path folder) {
    schemas
        .get()
        .forEach(
            (name, schema) ->
                spark
                    .read()
                    .schema(schema)
                    .parquet(folder.resolve(name).toString())
                    .createOrReplaceTempView(name));
  }
}

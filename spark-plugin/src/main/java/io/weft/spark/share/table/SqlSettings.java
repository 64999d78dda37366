package io.weft.spark.share.table;

import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.internal.SQLConf;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * A session's SQL settings. Spark passes them to a query's tasks, but not to those of an RDD job.
 */
public record SqlSettings(Map<String, String> values) implements Serializable {
  public static SqlSettings of(SparkSession session) {
    Map<String, String> values = new HashMap<>();
    for (var all = session.conf().getAll().iterator(); all.hasNext(); ) {
      Tuple2<String, String> setting = all.next();
      if (setting._1().startsWith("spark.sql.")) {
        values.put(setting._1(), setting._2());
      }
    }
    return new SqlSettings(values);
  }

  /** On the driver: all tasks of the jobs that {@code work} starts get these settings. */
  public <T> T forJobs(SparkContext spark, Supplier<T> work) {
    Map<String, @Nullable String> before = new HashMap<>();
    values.forEach(
        (key, value) -> {
          before.put(key, spark.getLocalProperty(key));
          spark.setLocalProperty(key, value);
        });
    try {
      return work.get();
    } finally {
      before.forEach(spark::setLocalProperty);
    }
  }

  /** For a task of any job. */
  public SQLConf toConf() {
    SQLConf conf = new SQLConf();
    values.forEach(conf::setConfString);
    return conf;
  }
}

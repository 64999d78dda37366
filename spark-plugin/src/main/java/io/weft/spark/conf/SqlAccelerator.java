package io.weft.spark.conf;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.spark.SparkConf;

/** Plugins that replace SQL's operators. They find Spark's by exact class, and bring their own. */
public enum SqlAccelerator {
  COMET("Comet", "org.apache.spark.CometPlugin", "org.apache.comet.CometSparkSessionExtensions"),
  RAPIDS("RAPIDS", "com.nvidia.spark.SQLPlugin", "com.nvidia.spark.rapids.SQLExecPlugin");

  private final String title;
  private final String plugin;
  private final String extension;

  SqlAccelerator(String title, String plugin, String extension) {
    this.title = title;
    this.plugin = plugin;
    this.extension = extension;
  }

  /** The one that the application loads, if any. */
  public static Optional<SqlAccelerator> of(SparkConf conf) {
    String named = conf.get("spark.plugins", "") + "," + conf.get("spark.sql.extensions", "");
    List<String> classes = List.of(named.split("[,\\s]+", -1));
    return Arrays.stream(values())
        .filter(each -> classes.contains(each.plugin) || classes.contains(each.extension))
        .findFirst();
  }

  @Override
  public String toString() {
    return title;
  }
}

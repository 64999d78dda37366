package io.weft.spark.conf;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;

/** Plugins that replace SQL's operators. They find Spark's by exact class, and bring their own. */
public enum SqlAccelerator {
  COMET("Comet", "org.apache.spark.CometPlugin", "org.apache.comet.CometSparkSessionExtensions"),
  RAPIDS("RAPIDS", "com.nvidia.spark.SQLPlugin", "com.nvidia.spark.rapids.SQLExecPlugin");

  private static final String RAPIDS_MEMORY = "spark.rapids.memory.gpu.";

  /** Completes the sentence "To change that, ...". */
  public static final String ROOM_BESIDE_RAPIDS =
      "raise " + RAPIDS_MEMORY + "reserve by what Weft is to hold";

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

  /** Whether RAPIDS takes all of each GPU but its default reserve of 640 MiB. */
  public static boolean rapidsFillsTheGpu(SparkConf conf) {
    return of(conf).equals(Optional.of(RAPIDS))
        && Stream.of("reserve", "allocFraction", "maxAllocFraction", "allocSize", "pool")
            .noneMatch(name -> conf.contains(RAPIDS_MEMORY + name));
  }

  @Override
  public String toString() {
    return title;
  }
}

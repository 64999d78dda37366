package io.weft.spark.shim;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Properties;

/** The Spark that this jar was built for. It links against nothing that differs between Sparks. */
public final class BuiltFor {
  private static final Properties BUILD = load();

  /** Such as {@code 4.1}. */
  public static final String SERIES = property("spark");

  /** Whether a plugin runs early enough to choose the shuffle manager. */
  public static final boolean PLUGINS_PRECEDE_SHUFFLE_MANAGER = !SERIES.equals("3.5");

  /** Whether a plugin runs early enough to change what executors request. */
  public static final boolean PLUGINS_PRECEDE_RESOURCE_PROFILE =
      !List.of("3.5", "4.0").contains(SERIES);

  private BuiltFor() {}

  /** Throws {@link IllegalStateException} on another Spark or Scala, naming the right jar. */
  public static void check() {
    check(
        org.apache.spark.package$.MODULE$.SPARK_VERSION(),
        scala.util.Properties.versionNumberString());
  }

  static void check(String sparkVersion, String scalaVersion) {
    String running = jar(series(sparkVersion), series(scalaVersion));
    String own = jar(SERIES, property("scala"));
    if (running.equals(own)) {
      return;
    }
    String jars = property("jars");
    throw new IllegalStateException(
        "This is Spark %s with Scala %s, but Weft's jar is %s. %s"
            .formatted(
                sparkVersion,
                scalaVersion,
                own,
                jars.contains(running)
                    ? "Use " + running + " instead."
                    : "Weft has no jar for it, only " + jars + "."));
  }

  private static String jar(String spark, String scala) {
    return "weft-spark-" + spark + "_" + scala;
  }

  private static String series(String version) {
    return version.replaceFirst("^(\\d+\\.\\d+).*", "$1");
  }

  private static String property(String key) {
    return requireNonNull(BUILD.getProperty(key));
  }

  private static Properties load() {
    try (InputStream in = BuiltFor.class.getResourceAsStream("built-for.properties")) {
      Properties properties = new Properties();
      properties.load(requireNonNull(in, "Weft's jar lacks built-for.properties"));
      return properties;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

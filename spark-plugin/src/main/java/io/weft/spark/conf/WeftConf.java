package io.weft.spark.conf;

import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.apache.commons.text.similarity.LevenshteinDistance;
import org.apache.spark.SparkConf;
import scala.Tuple2;

/** Weft's settings, checked. These are the values with which the application starts. */
public final class WeftConf {
  private final SparkConf spark;

  /** Throws {@link IllegalArgumentException} for a bad value, naming it and what is accepted. */
  public WeftConf(SparkConf spark) {
    this.spark = spark;
    Settings.ALL.forEach(setting -> setting.read(spark));
  }

  public SparkConf spark() {
    return spark;
  }

  /** For a setting that has a default. */
  public <T> T get(Setting<T> setting) {
    return setting.read(spark).orElseThrow();
  }

  public <T> Optional<T> find(Setting<T> setting) {
    return setting.read(spark);
  }

  /** One warning for each {@code spark.weft.*} key that does not exist. */
  public List<String> unknownKeyWarnings() {
    List<String> known = Settings.ALL.stream().map(Setting::key).toList();
    return Arrays.stream(spark.getAll())
        .map(Tuple2::_1)
        .filter(key -> key.toLowerCase(Locale.ROOT).startsWith(Settings.PREFIX))
        .filter(key -> !known.contains(key))
        .sorted()
        .map(key -> "Weft has no setting %s. Did you mean %s?".formatted(key, nearest(key, known)))
        .toList();
  }

  private static String nearest(String key, List<String> known) {
    String lowerCase = key.toLowerCase(Locale.ROOT);
    LevenshteinDistance distance = LevenshteinDistance.getDefaultInstance();
    return Collections.min(known, Comparator.comparing(other -> distance.apply(lowerCase, other)));
  }
}

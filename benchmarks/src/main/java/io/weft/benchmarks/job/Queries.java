package io.weft.benchmarks.job;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** SQL queries that run one after the other, and are timed each by itself too. */
final class Queries implements Workload {
  private final SparkSession spark;
  private final Map<String, String> texts;
  private final Map<String, Double> seconds = new LinkedHashMap<>();

  /** {@code texts} has each query under its name. */
  Queries(SparkSession spark, Map<String, String> texts) {
    this.spark = spark;
    this.texts = texts;
  }

  /** The build takes the texts from Spark's {@code spark-sql} tests jar. */
  static Map<String, String> of(String benchmark, IntStream numbers) {
    Map<String, String> texts = new LinkedHashMap<>();
    for (int number : numbers.toArray()) {
      String file = "/" + benchmark + "/q" + number + ".sql";
      try (InputStream text = requireNonNull(Queries.class.getResourceAsStream(file))) {
        texts.put(
            benchmark + "-q" + number, new String(text.readAllBytes(), StandardCharsets.UTF_8));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return texts;
  }

  /** The row count and a hash. Sorted, because a query's order may leave ties. */
  static String digest(Dataset<Row> result) {
    List<String> rows = result.collectAsList().stream().map(Row::toString).sorted().toList();
    return rows.size()
        + ":"
        + UUID.nameUUIDFromBytes(String.join("\n", rows).getBytes(StandardCharsets.UTF_8));
  }

  @Override
  public Optional<String> run() {
    List<String> digests = new ArrayList<>();
    texts.forEach(
        (name, text) -> {
          spark.sparkContext().setJobDescription(name);
          long start = System.nanoTime();
          digests.add(digest(spark.sql(text)));
          seconds.put(name, (System.nanoTime() - start) / 1e9);
        });
    return Optional.of(String.join(" ", digests));
  }

  @Override
  public Map<String, Double> partSeconds() {
    return texts.size() == 1 ? Map.of() : new LinkedHashMap<>(seconds);
  }
}

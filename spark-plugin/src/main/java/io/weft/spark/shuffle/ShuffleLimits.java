package io.weft.spark.shuffle;

import io.weft.spark.report.Fallback;
import java.util.Optional;

/** How large a shuffle Weft takes on. Spark carries a larger one. */
final class ShuffleLimits {
  /** Beyond this, frames get so short that a task's index of them could fill the JVM's heap. */
  private static final int MOST_PARTITIONS = 1 << 15;

  /** A reader keeps a route and a connection to each of them. */
  private static final int MOST_EXECUTORS = 10_000;

  private ShuffleLimits() {}

  static Optional<Fallback> obstacle(String shuffle, int partitions, int executors) {
    if (partitions > MOST_PARTITIONS) {
      return Optional.of(
          new Fallback(
              shuffle, "it has " + partitions + " partitions", "use at most " + MOST_PARTITIONS));
    }
    if (executors > MOST_EXECUTORS) {
      return Optional.of(
          new Fallback(
              shuffle,
              "the application has " + executors + " executors",
              "use at most " + MOST_EXECUTORS));
    }
    return Optional.empty();
  }
}

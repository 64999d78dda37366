package io.weft.spark.shuffle;

import io.weft.spark.report.Fallback;
import io.weft.spark.shuffle.format.ExchangeSerializer;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import org.apache.spark.ShuffleDependency;

/** Decides, on the driver, whether Weft or Spark carries each shuffle. */
public final class ShufflePolicy {
  /** A reader keeps a route and a connection to each of them. */
  private static final int MOST_EXECUTORS = 10_000;

  private final BooleanSupplier isOn;
  private final IntSupplier executors;
  private final Consumer<Fallback> stepAside;
  private final boolean readsRowsItself;

  /**
   * {@code stepAside} throws in strict mode.
   *
   * @param readsRowsItself see {@link RowFormat#isAvailable}
   */
  public ShufflePolicy(
      BooleanSupplier isOn,
      IntSupplier executors,
      Consumer<Fallback> stepAside,
      boolean readsRowsItself) {
    this.isOn = isOn;
    this.executors = executors;
    this.stepAside = stepAside;
    this.readsRowsItself = readsRowsItself;
    if (!readsRowsItself && isOn.getAsBoolean()) {
      stepAside.accept(
          new Fallback(
              "SQL's exchanges",
              "this Spark's row serializer has other fields, so rows go through it and none as Arrow",
              "use a Weft that knows this Spark"));
    }
  }

  public boolean isOn() {
    return isOn.getAsBoolean();
  }

  /** Why Weft cannot carry SQL's rows with no serializer. */
  public Optional<String> whyNotExchange() {
    return readsRowsItself
        ? obstacle("a shuffle", executors.getAsInt()).map(Fallback::reason)
        : Optional.of("this Spark's row serializer has other fields");
  }

  public boolean carries(int shuffleId, ShuffleDependency<?, ?, ?> dependency) {
    // That was decided when the query was planned.
    if (dependency.serializer() instanceof ExchangeSerializer) {
      return true;
    }
    if (!isOn()) {
      return false;
    }
    Optional<Fallback> obstacle = obstacle("shuffle " + shuffleId, executors.getAsInt());
    obstacle.ifPresent(stepAside);
    return obstacle.isEmpty();
  }

  static Optional<Fallback> obstacle(String shuffle, int executors) {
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

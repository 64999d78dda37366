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

  /** Whether Weft will carry a shuffle of SQL's rows with so many partitions, and no serializer. */
  public boolean carriesExchange(int partitions) {
    return readsRowsItself && isOn.getAsBoolean() && obstacle("a shuffle", partitions).isEmpty();
  }

  public boolean carries(int shuffleId, ShuffleDependency<?, ?, ?> dependency) {
    // That was decided when the query was planned.
    if (dependency.serializer() instanceof ExchangeSerializer) {
      return true;
    }
    if (!isOn.getAsBoolean()) {
      return false;
    }
    Optional<Fallback> obstacle =
        obstacle("shuffle " + shuffleId, dependency.partitioner().numPartitions());
    obstacle.ifPresent(stepAside);
    return obstacle.isEmpty();
  }

  private Optional<Fallback> obstacle(String shuffle, int partitions) {
    return ShuffleLimits.obstacle(shuffle, partitions, executors.getAsInt());
  }
}

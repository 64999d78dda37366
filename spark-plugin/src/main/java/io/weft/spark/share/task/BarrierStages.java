package io.weft.spark.share.task;

import io.weft.spark.shim.Iterators;
import java.io.Serializable;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.unsafe.Platform;
import scala.runtime.AbstractFunction1;

/** Barrier stages for Java, for which Spark has no API. */
public final class BarrierStages {
  private static final class Body<T, R>
      extends AbstractFunction1<scala.collection.Iterator<T>, scala.collection.Iterator<R>>
      implements Serializable {
    private static final long serialVersionUID = 1L;

    private final FlatMapFunction<java.util.Iterator<T>, R> function;

    Body(FlatMapFunction<java.util.Iterator<T>, R> function) {
      this.function = function;
    }

    @Override
    public scala.collection.Iterator<R> apply(scala.collection.Iterator<T> input) {
      try {
        return Iterators.toScala(function.call(Iterators.toJava(input)));
      } catch (Exception e) {
        // As it is, since Spark tells a fetch failure and a kill by their classes.
        Platform.throwException(e);
        throw new AssertionError(e);
      }
    }
  }

  private BarrierStages() {}

  public static <T, R> JavaRDD<R> mapPartitions(
      JavaRDD<T> input, FlatMapFunction<java.util.Iterator<T>, R> function) {
    return input
        .rdd()
        .barrier()
        .mapPartitions(
            new Body<>(function),
            false,
            org.apache.spark.api.java.JavaSparkContext$.MODULE$.<R>fakeClassTag())
        .toJavaRDD();
  }
}

package io.weft.spark.shim;

import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.commons.lang3.reflect.ConstructorUtils;
import org.apache.spark.api.python.ChainedPythonFunctions;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.Tuple2;
import scala.collection.immutable.Map;

/**
 * What each Spark's Python runner is made of.
 *
 * @param schema that of the batches to Python
 * @param artifacts the id of a Spark Connect session's files
 */
public record PythonCall(
    Kind kind,
    int evalType,
    List<Chain> chains,
    StructType schema,
    String timeZone,
    boolean largeTypes,
    Map<String, String> workerConf,
    Map<String, SQLMetric> metrics,
    Option<String> artifacts)
    implements Serializable {

  /** What the function is given. */
  public enum Kind {
    /** Its arguments' columns. */
    SCALAR,
    /** All columns, as one struct. */
    MAP,
    /** One group's columns at a time. */
    GROUPED
  }

  /**
   * Functions of which each takes the result of the one before.
   *
   * @param offsets where the first finds its arguments
   * @param names those of its arguments, for a scalar function
   */
  public record Chain(
      ChainedPythonFunctions functions,
      long resultId,
      List<Integer> offsets,
      List<Option<String>> names)
      implements Serializable {}

  /** Whether a runner has the constructor that Weft calls, which ends in so many options. */
  static boolean fits(Class<?> runner, Class<?> seq, Class<?> arguments, int options) {
    Stream<Class<?>> leading =
        Stream.of(
            seq,
            int.class,
            arguments,
            StructType.class,
            String.class,
            boolean.class,
            Map.class,
            Map.class);
    Class<?>[] types =
        Stream.concat(leading, Collections.nCopies(options, Option.class).stream())
            .toArray(Class<?>[]::new);
    return ConstructorUtils.getAccessibleConstructor(runner, types) != null;
  }

  scala.collection.immutable.List<Tuple2<ChainedPythonFunctions, Object>> functionsWithIds() {
    return eachChain(chain -> new Tuple2<>(chain.functions(), chain.resultId()));
  }

  int[][] offsets() {
    return chains.stream()
        .map(chain -> chain.offsets().stream().mapToInt(Integer::intValue).toArray())
        .toArray(int[][]::new);
  }

  <T> scala.collection.immutable.List<T> eachChain(Function<Chain, T> part) {
    scala.collection.immutable.List<T> parts = scala.collection.immutable.List$.MODULE$.empty();
    for (int i = chains.size() - 1; i >= 0; i--) {
      parts = parts.$colon$colon(part.apply(chains.get(i)));
    }
    return parts;
  }
}

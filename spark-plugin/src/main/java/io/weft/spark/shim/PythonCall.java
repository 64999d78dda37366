package io.weft.spark.shim;

import java.io.Serializable;
import java.util.List;
import java.util.function.Function;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.api.python.ChainedPythonFunctions;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.StructType;
import scala.Option;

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
    scala.collection.immutable.Map<String, String> workerConf,
    scala.collection.immutable.Map<String, SQLMetric> metrics,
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

  /** Replaces a root's content with some of the rows, of which there is at least one. */
  public interface Filler {
    /** It stops after the row with which the vectors have {@code mostBytes}. */
    void fill(
        VectorSchemaRoot root,
        scala.collection.Iterator<InternalRow> rows,
        int mostRows,
        long mostBytes);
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

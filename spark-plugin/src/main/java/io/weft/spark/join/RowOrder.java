package io.weft.spark.join;

import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.WindowFunction;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateFunction;
import org.apache.spark.sql.catalyst.expressions.aggregate.Average;
import org.apache.spark.sql.catalyst.expressions.aggregate.BitAggregate;
import org.apache.spark.sql.catalyst.expressions.aggregate.BloomFilterAggregate;
import org.apache.spark.sql.catalyst.expressions.aggregate.CentralMomentAgg;
import org.apache.spark.sql.catalyst.expressions.aggregate.Count;
import org.apache.spark.sql.catalyst.expressions.aggregate.Covariance;
import org.apache.spark.sql.catalyst.expressions.aggregate.HyperLogLogPlusPlus;
import org.apache.spark.sql.catalyst.expressions.aggregate.Max;
import org.apache.spark.sql.catalyst.expressions.aggregate.Min;
import org.apache.spark.sql.catalyst.expressions.aggregate.PearsonCorrelation;
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum;
import org.apache.spark.sql.execution.LimitExec;
import org.apache.spark.sql.execution.SampleExec;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.exchange.Exchange;

/**
 * What the operators above a node make of the order of its rows.
 *
 * @param isRequired they are wrong without it
 * @param isVisible their answer, though not defined by SQL, is repeatable on stock Spark through it
 */
record RowOrder(boolean isRequired, boolean isVisible) {
  static final RowOrder IGNORED = new RowOrder(false, false);

  private static final List<Class<?>> COMMUTATIVE =
      List.of(
          Average.class,
          BitAggregate.class,
          BloomFilterAggregate.class,
          CentralMomentAgg.class,
          Count.class,
          Covariance.class,
          HyperLogLogPlusPlus.class,
          Max.class,
          Min.class,
          PearsonCorrelation.class,
          Sum.class);

  /** That for one child of {@code node}, given that this is the one for {@code node}. */
  RowOrder below(SparkPlan node, int child) {
    if (node instanceof Exchange) {
      return IGNORED;
    }
    // A sort is stable, so ties show through it.
    return new RowOrder(
        node.requiredChildOrdering().apply(child).nonEmpty()
            || (isRequired && !(node instanceof SortExec)),
        isVisible || shows(node));
  }

  static boolean shows(SparkPlan node) {
    return node instanceof LimitExec
        || node instanceof SampleExec
        || node.expressions().exists(RowOrder::shows);
  }

  private static boolean shows(Expression expression) {
    boolean picksRows =
        expression instanceof AggregateFunction
            && !(expression instanceof WindowFunction)
            && COMMUTATIVE.stream().noneMatch(type -> type.isInstance(expression));
    return picksRows
        || !expression.deterministic()
        || expression.children().exists(RowOrder::shows);
  }
}

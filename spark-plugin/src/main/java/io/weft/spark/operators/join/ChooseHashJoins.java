package io.weft.spark.operators.join;

import io.weft.spark.conf.RepeatableOrder;
import io.weft.spark.operators.OperatorPolicy;
import io.weft.spark.operators.OperatorPolicy.Kind;
import io.weft.spark.operators.OperatorRule;
import io.weft.spark.operators.sort.SortColumn;
import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.InnerLike;
import org.apache.spark.sql.catalyst.plans.RightOuter$;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.joins.SortMergeJoinExec;

/**
 * Replaces merge joins with hash joins where nothing can tell, once a side's true size is known. It
 * runs after Spark has split skewed partitions and placed its sorts, and sees the whole query.
 */
public final class ChooseHashJoins extends OperatorRule {
  private final SparkContext spark;

  public ChooseHashJoins(SparkContext spark) {
    this.spark = spark;
  }

  @Override
  protected SparkPlan replaceIn(SparkPlan plan, OperatorPolicy policy) {
    SubqueryJoins.mark(plan);
    // A shared table's recomputed batches must be the same to the last digit of a sum.
    if (!plan.exists(SortMergeJoinExec.class::isInstance)
        || policy.whyOff(Kind.JOIN).isPresent()
        || RepeatableOrder.isWanted(spark)) {
      return plan;
    }
    Set<SparkPlan> seen = new HashSet<>();
    collectSeen(plan, RowOrder.OF_A_RESULT, seen);
    return convert(plan, RowOrder.OF_A_RESULT, seen);
  }

  /** In canonical form, since Spark runs equal parts of a query once, for all that read them. */
  private static void collectSeen(SparkPlan node, RowOrder order, Set<SparkPlan> seen) {
    if (node instanceof SortMergeJoinExec && order.isSeen()) {
      seen.add(node.canonicalized());
    }
    for (int i = 0; i < node.children().size(); i++) {
      collectSeen(node.children().apply(i), order.below(node, i), seen);
    }
  }

  private static SparkPlan convert(SparkPlan plan, RowOrder order, Set<SparkPlan> seen) {
    SparkPlan node =
        plan instanceof SortMergeJoinExec join
                && ReplaceMergeJoins.limitOf(join).isEmpty()
                && !order.isRequired()
                && !seen.contains(plan.canonicalized())
                && !SubqueryJoins.isMarked(plan)
            ? hashed(join)
            : plan;
    List<SparkPlan> children = new ArrayList<>();
    for (SparkPlan child : Iterators.javaList(node.children())) {
      children.add(convert(child, order.below(node, children.size()), seen));
    }
    return node.withNewChildren(Iterators.list(children));
  }

  private static SparkPlan hashed(SortMergeJoinExec join) {
    // If memory ran short, it would sort and spill a side that Spark only streams.
    boolean sortsBoth =
        sortsBy(join.left(), Iterators.javaList(join.leftKeys()))
            && sortsBy(join.right(), Iterators.javaList(join.rightKeys()));
    boolean isRightOuter = join.joinType().equals(RightOuter$.MODULE$);
    double left =
        isRightOuter || join.joinType() instanceof InnerLike
            ? TableSize.perPartition(join.left())
            : TableSize.UNKNOWN;
    double right = isRightOuter ? TableSize.UNKNOWN : TableSize.perPartition(join.right());
    if (!sortsBoth
        || Math.min(left, right) == TableSize.UNKNOWN
        || !join.leftKeys().forall(key -> JoinKey.suits(key.dataType()))) {
      return join;
    }
    return new Method(/* hashes= */ true, /* buildsLeft= */ left < right).inPlaceOf(join);
  }

  /** Whether {@code side} is a sort that serves only the join. */
  private static boolean sortsBy(SparkPlan side, List<Expression> keys) {
    return side instanceof SortExec sort
        && !sort.global()
        && Iterators.javaList(sort.sortOrder()).stream()
            .map(SortOrder::canonicalized)
            .toList()
            .equals(keys.stream().map(key -> SortColumn.ascending(key).canonicalized()).toList());
  }
}

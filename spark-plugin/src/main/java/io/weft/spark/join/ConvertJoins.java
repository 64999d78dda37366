package io.weft.spark.join;

import io.weft.spark.join.plan.WeftHashJoin;
import io.weft.spark.runtime.Services;
import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.plans.ExistenceJoin;
import org.apache.spark.sql.catalyst.plans.InnerLike;
import org.apache.spark.sql.catalyst.plans.JoinType;
import org.apache.spark.sql.catalyst.plans.LeftAnti$;
import org.apache.spark.sql.catalyst.plans.LeftOuter$;
import org.apache.spark.sql.catalyst.plans.LeftSemi$;
import org.apache.spark.sql.catalyst.plans.RightOuter$;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.joins.SortMergeJoinExec;

/**
 * Replaces merge joins with hash joins, once a side's true size is known. It runs after Spark has
 * split skewed partitions and placed its sorts, so it sees every operator that relies on an order.
 */
public final class ConvertJoins extends Rule<SparkPlan> {

  @Override
  public SparkPlan apply(SparkPlan plan) {
    return Services.find(JoinPolicy.class)
        .filter(JoinPolicy::converts)
        .filter(policy -> plan.exists(SortMergeJoinExec.class::isInstance))
        .map(policy -> convert(plan, RowOrder.IGNORED, 0, policy.tableBytes()))
        .orElse(plan);
  }

  private static SparkPlan convert(
      SparkPlan plan, RowOrder order, int sortsAbove, long tableBytes) {
    SparkPlan node =
        plan.getClass() == SortMergeJoinExec.class
                && order.equals(RowOrder.IGNORED)
                && MarkJoins.isFree((SortMergeJoinExec) plan, sortsAbove)
            ? hashed((SortMergeJoinExec) plan, tableBytes)
            : plan;
    List<SparkPlan> children = new ArrayList<>();
    for (SparkPlan child : Iterators.javaList(node.children())) {
      children.add(
          convert(
              child,
              order.below(node, children.size()),
              MarkJoins.sortsAboveChildren(node, sortsAbove),
              tableBytes));
    }
    return node.withNewChildren(Iterators.list(children));
  }

  private static SparkPlan hashed(SortMergeJoinExec join, long tableBytes) {
    boolean sortsLeft = MarkJoins.isAddedSort(join.left());
    boolean sortsRight = MarkJoins.isAddedSort(join.right());
    if (!(sortsLeft || sortsRight)
        || RowOrder.shows(join)
        || !join.leftKeys().forall(key -> JoinKey.suits(key.dataType()))) {
      return join;
    }
    JoinType type = join.joinType();
    double left =
        type instanceof InnerLike || type.equals(RightOuter$.MODULE$)
            ? TableSize.perPartition(join.left())
            : TableSize.UNKNOWN;
    double right = canBuildRight(type) ? TableSize.perPartition(join.right()) : TableSize.UNKNOWN;
    if (Math.min(left, right) > tableBytes) {
      return join;
    }
    SparkPlan hashed =
        new WeftHashJoin(
            join.leftKeys(),
            join.rightKeys(),
            type,
            join.condition(),
            sortsLeft ? join.left().children().head() : join.left(),
            sortsRight ? join.right().children().head() : join.right(),
            join.isSkewJoin(),
            new HashMethod(/* buildsLeft= */ left < right, sortsLeft, sortsRight));
    hashed.copyTagsFrom(join);
    return hashed;
  }

  private static boolean canBuildRight(JoinType type) {
    return type instanceof InnerLike
        || type instanceof ExistenceJoin
        || List.of(LeftOuter$.MODULE$, LeftSemi$.MODULE$, LeftAnti$.MODULE$).contains(type);
  }
}

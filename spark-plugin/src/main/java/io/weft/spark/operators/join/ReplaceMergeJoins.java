package io.weft.spark.operators.join;

import io.weft.spark.operators.sort.ReplaceSorts;
import io.weft.spark.operators.sort.SortColumn;
import org.apache.spark.sql.catalyst.plans.RightOuter$;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.joins.SortMergeJoinExec;

/** Gives Weft's merge join to the joins that have not become hash joins. Their sorts stay. */
public final class ReplaceMergeJoins extends Rule<SparkPlan> {
  @Override
  public SparkPlan apply(SparkPlan plan) {
    return JoinPolicy.appliesTo(plan) && ReplaceSorts.hasShuffle(plan) ? replace(plan) : plan;
  }

  private static SparkPlan replace(SparkPlan plan) {
    SparkPlan node = plan.mapChildren(ReplaceMergeJoins::replace);
    if (JoinPolicy.mayReplace(node)
        && node instanceof SortMergeJoinExec join
        && join.leftKeys().forall(key -> SortColumn.suits(key.dataType()))) {
      boolean buildsLeft = join.joinType().equals(RightOuter$.MODULE$);
      return new Method(/* hashes= */ false, buildsLeft).inPlaceOf(join);
    }
    return node;
  }
}

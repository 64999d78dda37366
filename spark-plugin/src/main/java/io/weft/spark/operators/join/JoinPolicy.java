package io.weft.spark.operators.join;

import io.weft.spark.runtime.Services;
import java.util.function.BooleanSupplier;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.FullOuter$;
import org.apache.spark.sql.catalyst.plans.logical.HintInfo;
import org.apache.spark.sql.catalyst.plans.logical.Join;
import org.apache.spark.sql.catalyst.plans.logical.SHUFFLE_MERGE$;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.joins.SortMergeJoinExec;
import scala.Option;

/**
 * Decides, on the driver, which of Spark's merge joins Weft may run.
 *
 * @param isOn for the calling thread's session
 */
public record JoinPolicy(BooleanSupplier isOn) {

  static boolean appliesTo(SparkPlan plan) {
    return plan.exists(SortMergeJoinExec.class::isInstance)
        && Services.find(JoinPolicy.class).filter(policy -> policy.isOn.getAsBoolean()).isPresent();
  }

  /** A subclass is Weft's already, or another plugin's. */
  static boolean mayReplace(SparkPlan node) {
    return node.getClass() == SortMergeJoinExec.class
        && !((SortMergeJoinExec) node).joinType().equals(FullOuter$.MODULE$)
        && node.expressions().forall(Expression::deterministic)
        && node.logicalLink().exists(link -> link instanceof Join join && !asksForMerge(join));
  }

  private static boolean asksForMerge(Join join) {
    return asksForMerge(join.hint().leftHint()) || asksForMerge(join.hint().rightHint());
  }

  private static boolean asksForMerge(Option<HintInfo> hint) {
    return hint.exists(info -> info.strategy().contains(SHUFFLE_MERGE$.MODULE$));
  }
}

package io.weft.spark.join;

import io.weft.spark.shim.Iterators;
import org.apache.spark.sql.catalyst.plans.logical.HintInfo;
import org.apache.spark.sql.catalyst.plans.logical.Join;
import org.apache.spark.sql.catalyst.plans.logical.SHUFFLE_MERGE$;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.catalyst.trees.TreeNodeTag;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.joins.SortMergeJoinExec;
import scala.Option;

/**
 * Marks the merge joins that no hint asked for, as the planner made them. Spark next removes the
 * sorts that a join's order makes redundant, without a trace, so each mark counts the sorts above.
 */
public final class MarkJoins extends Rule<SparkPlan> {
  private static final TreeNodeTag<Integer> SORTS_ABOVE = new TreeNodeTag<>("io.weft.sortsAbove");
  private static final TreeNodeTag<Boolean> COUNTED = new TreeNodeTag<>("io.weft.countedSort");

  @Override
  public SparkPlan apply(SparkPlan plan) {
    mark(plan, 0);
    return plan;
  }

  /** How many of the counted sorts lie above the children of {@code node}. */
  static int sortsAboveChildren(SparkPlan node, int sortsAbove) {
    return sortsAbove + (node instanceof SortExec && node.getTagValue(COUNTED).isDefined() ? 1 : 0);
  }

  /** Whether {@code node} is a sort that Spark added for the operator above it. */
  static boolean isAddedSort(SparkPlan node) {
    return node instanceof SortExec && node.getTagValue(COUNTED).isEmpty();
  }

  /** Whether the join is marked, and has all of its sorts still above it. */
  static boolean isFree(SortMergeJoinExec join, int sortsAbove) {
    return join.getTagValue(SORTS_ABOVE).contains(sortsAbove);
  }

  private static void mark(SparkPlan node, int sortsAbove) {
    if (node instanceof SortExec) {
      node.setTagValue(COUNTED, true);
    } else if (node instanceof SortMergeJoinExec && isPlannersChoice(node)) {
      node.setTagValue(SORTS_ABOVE, sortsAbove);
    }
    for (SparkPlan child : Iterators.javaList(node.children())) {
      mark(child, sortsAboveChildren(node, sortsAbove));
    }
  }

  private static boolean isPlannersChoice(SparkPlan join) {
    return join.logicalLink()
        .exists(
            link ->
                link instanceof Join logical
                    && !asksForMerge(logical.hint().leftHint())
                    && !asksForMerge(logical.hint().rightHint()));
  }

  private static boolean asksForMerge(Option<HintInfo> hint) {
    return hint.exists(info -> info.strategy().contains(SHUFFLE_MERGE$.MODULE$));
  }
}

package io.weft.spark.operators.join;

import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.trees.TreeNodeTag;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.joins.BaseJoinExec;

/**
 * Marks every join of a query whose subqueries have joins. Spark plans each subquery on its own but
 * lets them share exchanges, so no one plan shows all that see such a join's order. The marks are
 * on the logical joins, which outlast each new plan.
 */
final class SubqueryJoins {
  private static final TreeNodeTag<Boolean> MARK = new TreeNodeTag<>("io.weft.mayBeShared");

  private SubqueryJoins() {}

  static void mark(SparkPlan plan) {
    List<SparkPlan> joins = new ArrayList<>();
    if (collect(plan, /* inSubquery= */ false, joins)) {
      joins.stream()
          .filter(join -> join.logicalLink().isDefined())
          .forEach(join -> join.logicalLink().get().setTagValue(MARK, true));
    }
  }

  static boolean isMarked(SparkPlan join) {
    return join.logicalLink().exists(link -> link.getTagValue(MARK).isDefined());
  }

  /** Returns whether any of them is in a subquery. */
  private static boolean collect(SparkPlan node, boolean inSubquery, List<SparkPlan> joins) {
    if (node instanceof AdaptiveSparkPlanExec adaptive) {
      return collect(adaptive.inputPlan(), inSubquery, joins);
    }
    boolean found = false;
    if (node instanceof BaseJoinExec) {
      joins.add(node);
      found = inSubquery;
    }
    for (SparkPlan child : Iterators.javaList(node.children())) {
      found |= collect(child, inSubquery, joins);
    }
    for (SparkPlan subquery : Iterators.javaList(node.subqueries())) {
      found |= collect(subquery, /* inSubquery= */ true, joins);
    }
    return found;
  }
}

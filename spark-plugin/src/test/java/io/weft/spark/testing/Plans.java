package io.weft.spark.testing;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.adaptive.QueryStageExec;

/** Looks into the plan that a query ended up with. */
public final class Plans {
  private Plans() {}

  public static List<SparkPlan> nodes(Dataset<?> executed) {
    List<SparkPlan> nodes = new ArrayList<>();
    collect(executed.queryExecution().executedPlan(), nodes);
    return nodes;
  }

  private static void collect(SparkPlan node, List<SparkPlan> nodes) {
    nodes.add(node);
    if (node instanceof AdaptiveSparkPlanExec adaptive) {
      collect(adaptive.executedPlan(), nodes);
    } else if (node instanceof QueryStageExec stage) {
      collect(stage.plan(), nodes);
    }
    for (var children = node.children().iterator(); children.hasNext(); ) {
      collect(children.next(), nodes);
    }
  }
}

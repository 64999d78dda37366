package io.weft.spark.testing;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.adaptive.QueryStageExec;
import org.apache.spark.sql.types.StructType;

/** Looks into the plan that a query ended up with. */
public final class Plans {
  private Plans() {}

  public static List<SparkPlan> nodes(Dataset<?> executed) {
    List<SparkPlan> nodes = new ArrayList<>();
    collect(executed.queryExecution().executedPlan(), nodes);
    return nodes;
  }

  /** By reflection, since the method's class differs among Sparks. */
  @SuppressWarnings("unchecked")
  static Dataset<Row> frameOf(SparkSession spark, JavaRDD<InternalRow> rows, StructType schema) {
    try {
      return (Dataset<Row>)
          spark
              .getClass()
              .getMethod("internalCreateDataFrame", RDD.class, StructType.class, boolean.class)
              .invoke(spark, rows.rdd(), schema, false);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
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

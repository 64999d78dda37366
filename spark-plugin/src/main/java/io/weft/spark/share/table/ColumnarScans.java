package io.weft.spark.share.table;

import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.execution.RowDataSourceScanExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import org.apache.spark.sql.execution.datasources.DataSourceStrategy;
import org.apache.spark.sql.execution.datasources.LogicalRelation;

/**
 * Lets Spark plan and prune a table's scan as rows, and then puts the columnar one in its place.
 */
public final class ColumnarScans extends SparkStrategy {

  @Override
  public scala.collection.immutable.List<SparkPlan> apply(LogicalPlan plan) {
    LogicalPlan leaf = plan;
    while (leaf instanceof Project || leaf instanceof Filter) {
      leaf = leaf.children().head();
    }
    List<SparkPlan> plans = new ArrayList<>();
    if (leaf instanceof LogicalRelation relation
        && relation.relation() instanceof TableRelation table) {
      Iterators.toJava(DataSourceStrategy.apply(plan).iterator())
          .forEachRemaining(rows -> plans.add(swapScan(rows, table.slice())));
    }
    return Iterators.list(plans);
  }

  private static SparkPlan swapScan(SparkPlan plan, TableSlice slice) {
    if (!(plan instanceof RowDataSourceScanExec)) {
      return plan.mapChildren(child -> swapScan(child, slice));
    }
    return new SharedTableScan(
        plan.output().toList(), slice.select(List.of(plan.schema().fieldNames())));
  }
}

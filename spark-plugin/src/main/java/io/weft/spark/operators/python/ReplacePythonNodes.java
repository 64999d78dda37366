package io.weft.spark.operators.python;

import io.weft.spark.operators.python.plan.PythonMethod;
import io.weft.spark.operators.python.plan.WeftPython;
import io.weft.spark.runtime.Services;
import io.weft.spark.shim.Iterators;
import io.weft.spark.shim.PythonRunners;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.FilterExec;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.python.ArrowEvalPythonExec;
import org.apache.spark.sql.execution.python.FlatMapGroupsInPandasExec;
import org.apache.spark.sql.execution.python.MapInBatchExec;

/** Puts a {@link WeftPython} in place of each of Spark's nodes that Weft knows how to run. */
public final class ReplacePythonNodes extends Rule<SparkPlan> {
  /** Whether that is wanted in the calling thread's session. */
  public record Policy(BooleanSupplier isOn) {}

  @Override
  public SparkPlan apply(SparkPlan plan) {
    return plan.exists(ReplacePythonNodes::isKnown)
            && Services.find(Policy.class)
                .filter(policy -> policy.isOn().getAsBoolean())
                .isPresent()
            && PythonRunners.suit(conf())
        ? replace(plan, plan.outputSet())
        : plan;
  }

  /** Not another plugin's subclass. */
  private static boolean isKnown(SparkPlan node) {
    return (node instanceof ArrowEvalPythonExec
            || node instanceof MapInBatchExec
            || node instanceof FlatMapGroupsInPandasExec)
        && node.getClass().getPackageName().equals(MapInBatchExec.class.getPackageName());
  }

  /** {@code needed} are the columns of {@code plan} that the operators above it use. */
  private static SparkPlan replace(SparkPlan plan, AttributeSet needed) {
    SparkPlan node = isKnown(plan) ? inPlaceOf(plan, needed) : plan;
    return node.mapChildren(
        child -> {
          if (node instanceof ProjectExec) {
            return replace(child, node.references());
          }
          boolean passesOn = node instanceof FilterExec || plan instanceof ArrowEvalPythonExec;
          return replace(
              child, passesOn ? needed.$plus$plus(node.references()) : child.outputSet());
        });
  }

  private static SparkPlan inPlaceOf(SparkPlan stock, AttributeSet needed) {
    List<Expression> functions = new ArrayList<>();
    List<Attribute> grouping = List.of();
    List<Attribute> output = Iterators.javaList(stock.output());
    PythonMethod method;
    if (stock instanceof ArrowEvalPythonExec scalar) {
      scalar.udfs().foreach(functions::add);
      output.removeIf(
          column -> scalar.child().outputSet().contains(column) && !needed.contains(column));
      method = new ScalarMethod(scalar.evalType(), Worker.currentArtifacts());
    } else if (stock instanceof FlatMapGroupsInPandasExec groups) {
      functions.add(groups.func());
      grouping = Iterators.javaList(groups.groupingAttributes());
      method = new GroupedMethod(Worker.currentArtifacts());
    } else {
      MapInBatchExec map = (MapInBatchExec) stock;
      functions.add(map.func());
      method =
          new MapMethod(
              map.pythonEvalType(),
              map.isBarrier(),
              PythonRunners.profileOf(map),
              Worker.currentArtifacts());
    }
    SparkPlan node =
        new WeftPython(
            stock.nodeName(),
            Iterators.list(functions),
            Iterators.list(grouping),
            Iterators.list(output),
            stock.children().head(),
            method,
            stock.metrics());
    node.copyTagsFrom(stock);
    return node;
  }
}

package io.weft.spark.operators;

import io.weft.spark.runtime.Services;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SparkPlan;

/** A rule that replaces Spark's operators. It does nothing where Weft is not running. */
public abstract class OperatorRule extends Rule<SparkPlan> {
  @Override
  public final SparkPlan apply(SparkPlan plan) {
    return Services.find(OperatorPolicy.class).map(policy -> replaceIn(plan, policy)).orElse(plan);
  }

  protected abstract SparkPlan replaceIn(SparkPlan plan, OperatorPolicy policy);
}

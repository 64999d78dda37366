package io.weft.spark.exchange;

import io.weft.spark.conf.SessionSettings;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.ColumnarRule;
import org.apache.spark.sql.execution.SparkPlan;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/**
 * Adds Weft's settings and rules to each session. The plugin names it in {@code
 * spark.sql.extensions}.
 */
public final class ExchangeExtension extends AbstractFunction1<SparkSessionExtensions, BoxedUnit> {
  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    SessionSettings.declare();
    // With AQE the columnar rules run stage by stage, too late for EXPLAIN.
    extensions.injectQueryStagePrepRule(session -> new ChooseCarriers());
    extensions.injectColumnar(
        session ->
            new ColumnarRule() {
              @Override
              public Rule<SparkPlan> preColumnarTransitions() {
                return new ChooseCarriers();
              }

              @Override
              public Rule<SparkPlan> postColumnarTransitions() {
                return new ConnectColumns();
              }
            });
    return BoxedUnit.UNIT;
  }
}

package io.weft.spark.exchange;

import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.ColumnarRule;
import org.apache.spark.sql.execution.SparkPlan;

/** The rules that put Weft's exchanges into plans. */
public final class ExchangeRules {
  private ExchangeRules() {}

  public static void addTo(SparkSessionExtensions extensions) {
    // With AQE the columnar rules run stage by stage, too late for EXPLAIN.
    extensions.injectQueryStagePrepRule(session -> new ReplaceExchanges());
    extensions.injectColumnar(
        session ->
            new ColumnarRule() {
              @Override
              public Rule<SparkPlan> preColumnarTransitions() {
                return new ReplaceExchanges();
              }

              @Override
              public Rule<SparkPlan> postColumnarTransitions() {
                return new ConnectColumns();
              }
            });
    extensions.injectColumnar(
        session ->
            new ColumnarRule() {
              @Override
              public Rule<SparkPlan> preColumnarTransitions() {
                return new OrderStockReads(session.sparkContext());
              }
            });
  }
}

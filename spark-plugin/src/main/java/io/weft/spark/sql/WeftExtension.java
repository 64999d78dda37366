package io.weft.spark.sql;

import io.weft.spark.conf.SessionSettings;
import io.weft.spark.exchange.ExchangeRules;
import io.weft.spark.python.plan.StepStrategy$;
import io.weft.spark.table.ColumnarScans;
import org.apache.spark.sql.SparkSessionExtensions;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/** Adds Weft to each SQL session. The plugin names it in {@code spark.sql.extensions}. */
public final class WeftExtension extends AbstractFunction1<SparkSessionExtensions, BoxedUnit> {
  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    SessionSettings.declare();
    ExchangeRules.addTo(extensions);
    extensions.injectPlannerStrategy(session -> new ColumnarScans());
    extensions.injectPlannerStrategy(session -> StepStrategy$.MODULE$);
    return BoxedUnit.UNIT;
  }
}

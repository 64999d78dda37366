package io.weft.spark.table;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkStrategy;

/** Teaches a running session to plan Weft's nodes, which needs no session extension. */
public final class Strategies {
  private Strategies() {}

  public static synchronized void install(SparkSession session, SparkStrategy strategy) {
    var installed = session.experimental().extraStrategies();
    if (!installed.contains(strategy)) {
      session.experimental().extraStrategies_$eq(installed.toList().$colon$colon(strategy));
    }
  }
}

package io.weft.spark.plugin;

import io.weft.spark.conf.WeftConf;
import io.weft.spark.runtime.Services;
import io.weft.spark.shim.Iterators;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.SparkPlan;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Looks at a session's keys when it plans a query, since Spark has no hook on setting one. */
final class WarnOfUnknownKeys extends Rule<SparkPlan> {
  private static final Logger LOG = LoggerFactory.getLogger(WarnOfUnknownKeys.class);

  @Override
  public SparkPlan apply(SparkPlan plan) {
    Services.find(WeftConf.class)
        .ifPresent(
            application ->
                application
                    .unknownKeyWarnings(Iterators.javaList(conf().getAllConfs().keys()).stream())
                    .forEach(LOG::warn));
    return plan;
  }
}

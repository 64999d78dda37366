package io.weft.spark.plugin;

import static java.util.Objects.requireNonNull;

import io.weft.spark.monitor.Gauges;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.jspecify.annotations.Nullable;

/** Ties {@link WeftDriver} to Spark's plugin life cycle. */
public final class WeftDriverPlugin implements DriverPlugin {

  private volatile @Nullable WeftDriver driver;

  @Override
  public Map<String, String> init(SparkContext spark, PluginContext context) {
    driver = WeftDriver.start(spark, context.resources());

    return Map.of();
  }

  @Override
  public void registerMetrics(String applicationId, PluginContext context) {
    Gauges.registerApplication(context.metricRegistry(), requireNonNull(driver).statistics());
    Gauges.registerProcess(context.metricRegistry(), WeftRuntime.require().fabric());
  }

  @Override
  public Object receive(Object message) {
    return requireNonNull(driver).answer((byte[]) message);
  }

  @Override
  public void shutdown() {
    if (driver != null) {
      driver.stop();
    }
  }
}

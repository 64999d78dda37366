package io.weft.spark;

import io.weft.spark.plugin.WeftDriverPlugin;
import io.weft.spark.plugin.WeftExecutorPlugin;
import io.weft.spark.shim.BuiltFor;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/** Switches Weft on: {@code --conf spark.plugins=io.weft.spark.WeftPlugin}. */
public final class WeftPlugin implements SparkPlugin {
  @Override
  public DriverPlugin driverPlugin() {
    BuiltFor.check();
    return new WeftDriverPlugin();
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    BuiltFor.check();
    return new WeftExecutorPlugin();
  }
}

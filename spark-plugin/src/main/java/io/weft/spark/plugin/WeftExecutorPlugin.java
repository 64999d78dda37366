package io.weft.spark.plugin;

import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.Endpoint;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.jspecify.annotations.Nullable;

/** Starts the fabric in an executor. */
public final class WeftExecutorPlugin implements ExecutorPlugin {
  private @Nullable WeftRuntime runtime;

  @Override
  public void init(PluginContext context, Map<String, String> extraConf) {
    if (WeftRuntime.isDriver(context.executorID())) {
      // Local mode: the driver has started it.
      return;
    }
    SparkEnv env = SparkEnv.get();
    ExecutorArguments arguments = ExecutorArguments.ofThisProcess();
    DriverProtocol.Client driver = new DriverProtocol.Client(context);
    SparkConf spark = context.conf().clone();
    arguments.resourceProfileId().ifPresent(id -> driver.profileSettings(id).forEach(spark::set));
    WeftConf conf = new WeftConf(spark);
    String host = env.blockManager().blockManagerId().host();
    Endpoint.Address address =
        new Endpoint.Address(arguments.bindAddress().orElse(host), host, conf.get(Settings.PORT));
    runtime = WeftRuntime.start(env, conf, address, driver, driver);
  }

  @Override
  public void shutdown() {
    if (runtime != null) {
      runtime.close();
    }
  }
}

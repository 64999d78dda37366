package io.weft.spark.plugin;

import static java.util.Objects.requireNonNull;

import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.monitor.Gauges;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.net.Endpoint;
import io.weft.spark.share.task.RunningTasks;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.jspecify.annotations.Nullable;

/** Starts the fabric in an executor, and tells it when tasks begin and end. */
public final class WeftExecutorPlugin implements ExecutorPlugin {

  private @Nullable WeftRuntime runtime;
  private volatile @Nullable RunningTasks tasks;

  @Override
  public void init(PluginContext context, Map<String, String> extraConf) {
    if (WeftRuntime.isDriver(context.executorID())) {
      // Local mode: the driver has started it.
      tasks = WeftRuntime.require().tasks();
      return;
    }
    SparkEnv env = SparkEnv.get();
    ExecutorArguments arguments = ExecutorArguments.ofThisProcess();
    DriverRpc rpc = DriverProtocol.connect(context);
    DriverProtocol driver = new DriverProtocol(rpc);
    SparkConf spark = context.conf().clone();
    arguments
        .resourceProfileId()
        .ifPresent(id -> rpc.ask(new DriverProtocol.ProfileSettings(id)).forEach(spark::set));
    WeftConf conf = new WeftConf(spark);
    String host = env.blockManager().blockManagerId().host();
    Endpoint.Address address =
        new Endpoint.Address(arguments.bindAddress().orElse(host), host, conf.get(Settings.PORT));
    runtime =
        WeftRuntime.start(
            env,
            conf,
            new WeftRuntime.Place(
                address, arguments.cores(), context.resources(), /* isLocal= */ false),
            new WeftRuntime.Driver(driver, driver, rpc));
    tasks = runtime.tasks();
    Gauges.registerProcess(context.metricRegistry(), runtime.fabric());
  }

  @Override
  public void onTaskStart() {
    requireNonNull(tasks).started(TaskContext.get());
  }

  @Override
  public void onTaskSucceeded() {
    requireNonNull(tasks).ended(/* failed= */ false);
  }

  @Override
  public void onTaskFailed(TaskFailedReason reason) {
    requireNonNull(tasks).ended(/* failed= */ true);
  }

  @Override
  public void shutdown() {
    if (runtime != null) {
      runtime.close();
    }
  }
}

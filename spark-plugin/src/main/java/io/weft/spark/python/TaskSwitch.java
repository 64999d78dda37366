package io.weft.spark.python;

import io.weft.spark.conf.SessionSettings;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.DriverRpc;
import java.util.function.Predicate;
import org.apache.spark.TaskContext;

/** Whether Weft is switched on in a task's session. */
record TaskSwitch(WeftConf application, DriverRpc driver) implements Predicate<TaskContext> {
  record IsOn() implements DriverRpc.Request<Boolean> {}

  static void serve(WeftConf application, DriverRpc.Handlers handlers) {
    handlers.register(
        IsOn.class, request -> SessionSettings.current(application, Settings.ENABLED));
  }

  @Override
  public boolean test(TaskContext task) {
    String setting = task.getLocalProperty(Settings.ENABLED.key());
    if (setting != null) {
      return Boolean.parseBoolean(setting.strip());
    }
    // Only a query's tasks carry their session's settings.
    return task.getLocalProperty("spark.sql.execution.id") != null
        ? application.get(Settings.ENABLED)
        : driver.ask(new IsOn());
  }
}

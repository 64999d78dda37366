package io.weft.spark.python;

import static java.util.Objects.requireNonNull;

import io.weft.spark.operators.python.Shortcuts;
import io.weft.spark.python.keyed.ConnectSessions;
import io.weft.spark.python.pools.WorkerPools;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.Predicate;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.PythonWorkerFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;
import scala.collection.immutable.Map;

/**
 * Gives the Python workers that Spark starts, and no other process, Weft's {@code sitecustomize}
 * and its module. A Python that does not find the former runs as on stock Spark, whereas a daemon
 * module that it does not find fails every task.
 */
final class WorkerHook extends WorkerPools<WorkerHook.Setup, PythonWorkerFactory> {
  /**
   * What a pool's workers start with. A session can switch Weft, so Spark's pools are kept apart by
   * this too.
   *
   * @param needsModule whether Spark withholds the application's Python files from them
   * @param session as {@link ConnectSessions} names it
   */
  record Setup(boolean isHooked, boolean needsModule, String session) {
    /** Such workers plan Python's data sources and table functions, for any session. */
    static final Setup OUTSIDE_TASKS = new Setup(false, true, ConnectSessions.NONE);
  }

  private record Choice(long task, Setup setup) {}

  private static final Logger LOG = LoggerFactory.getLogger(WorkerHook.class);

  /** The module's {@code _SESSION}. */
  private static final String SESSION_VARIABLE = "WEFT_CONNECT_SESSION";

  /** The thread that kills a cancelled task's worker has no task, but inherits this. */
  @SuppressWarnings("ThreadLocalUsage") // The next application numbers its tasks anew.
  private final InheritableThreadLocal<Choice> chosen = new InheritableThreadLocal<>();

  private final Path folder;
  private final File module = PythonPath.ownCode().orElseThrow();
  private final Predicate<TaskContext> isOn;
  private final Field path = field(PythonWorkerFactory.class, "pythonPath");
  private final Field variables = field(PythonWorkerFactory.class, "envVars");

  private WorkerHook(Path folder, Predicate<TaskContext> isOn) {
    this.folder = folder;
    this.isOn = isOn;
  }

  /** In a new folder within {@code parent}, before any worker has started. It ends with Spark. */
  static void install(SparkEnv env, Path parent, Predicate<TaskContext> isOn) {
    try {
      WorkerHook hook = new WorkerHook(Files.createDirectory(parent.resolve("site")), isOn);
      hook.copy("_site.py", "sitecustomize.py");
      hook.copy("_hook.py", "_weft_hook.py");
      Files.writeString(hook.folder.resolve("module"), hook.module.getPath());
      field(SparkEnv.class, "pythonWorkers").set(env, hook.newMap());
    } catch (IOException | ReflectiveOperationException | RuntimeException | LinkageError e) {
      warn(e);
    }
  }

  private void copy(String source, String target) throws IOException {
    try (InputStream text =
        requireNonNull(WorkerHook.class.getResourceAsStream("/weft/" + source))) {
      Files.copy(text, folder.resolve(target));
    }
  }

  @Override
  public Setup forNewWorker() {
    TaskContext task = TaskContext.get();
    if (task == null) {
      return Setup.OUTSIDE_TASKS;
    }
    Shortcuts.prepare(task);
    return setupOf(task);
  }

  @Override
  public Setup ofOwnWorker() {
    TaskContext task = TaskContext.get();
    return task != null
        ? setupOf(task)
        : Optional.ofNullable(chosen.get()).map(Choice::setup).orElse(Setup.OUTSIDE_TASKS);
  }

  /** Chosen once for a task, which must give its workers back to the pool that they came from. */
  private Setup setupOf(TaskContext task) {
    Choice latest = chosen.get();
    if (latest == null || latest.task() != task.taskAttemptId()) {
      String session = ConnectSessions.of(task);
      boolean isConnect = !session.equals(ConnectSessions.NONE);
      latest = new Choice(task.taskAttemptId(), new Setup(isOn(task), isConnect, session));
      chosen.set(latest);
    }
    return latest.setup();
  }

  private boolean isOn(TaskContext task) {
    try {
      return isOn.test(task);
    } catch (RuntimeException e) {
      warn(e);
      return false;
    }
  }

  @Override
  @SuppressWarnings("unchecked")
  public PythonWorkerFactory prepare(PythonWorkerFactory pool, Setup setup) {
    try {
      path.set(
          pool,
          (setup.isHooked() ? folder + File.pathSeparator : "")
              + path.get(pool)
              + (setup.needsModule() ? File.pathSeparator + module : ""));
      if (!setup.session().equals(ConnectSessions.NONE)) {
        var stock = (Map<String, String>) variables.get(pool);
        variables.set(pool, stock.$plus(new Tuple2<>(SESSION_VARIABLE, setup.session())));
      }
    } catch (IllegalAccessException | RuntimeException e) {
      warn(e);
    }
    return pool;
  }

  private static Field field(Class<?> owner, String name) {
    return requireNonNull(FieldUtils.getDeclaredField(owner, name, /* forceAccess= */ true), name);
  }

  private static void warn(Throwable cause) {
    LOG.warn("Python workers start as on stock Spark: {}", cause.toString());
  }
}

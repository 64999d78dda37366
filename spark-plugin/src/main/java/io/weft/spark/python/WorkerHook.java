package io.weft.spark.python;

import static java.util.Objects.requireNonNull;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.apache.commons.lang3.StringUtils;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Has Spark's Python workers load the module's {@code _site} as their {@code sitecustomize}. A
 * Python that does not find it runs as on stock Spark, whereas a daemon module that it does not
 * find fails every task.
 */
final class WorkerHook {
  private static final Logger LOG = LoggerFactory.getLogger(WorkerHook.class);
  private static final String PYTHONPATH = "PYTHONPATH";

  private final Map<String, String> environment;
  private final @Nullable String before;

  private WorkerHook(Map<String, String> environment, Path folder) {
    this.environment = environment;
    this.before = environment.get(PYTHONPATH);
    environment.put(
        PYTHONPATH,
        StringUtils.isEmpty(before) ? folder.toString() : folder + File.pathSeparator + before);
  }

  /** In a new folder within {@code parent}. */
  static Optional<WorkerHook> install(Path parent) {
    try (InputStream source =
        requireNonNull(WorkerHook.class.getResourceAsStream("/weft/_site.py"))) {
      Path folder = Files.createDirectory(parent.resolve("site"));
      Files.copy(source, folder.resolve("sitecustomize.py"));
      Files.writeString(folder.resolve("module"), PythonPath.ownCode().orElseThrow().getPath());
      return Optional.of(new WorkerHook(environment(), folder));
    } catch (IOException | ReflectiveOperationException | RuntimeException e) {
      LOG.warn("Python workers will each read their own broadcasts: {}", e.toString());
      return Optional.empty();
    }
  }

  void remove() {
    if (before == null) {
      environment.remove(PYTHONPATH);
    } else {
      environment.put(PYTHONPATH, before);
    }
  }

  /** Spark builds a worker's path from this, and PySpark copies its settings before plugins run. */
  @SuppressWarnings("unchecked")
  private static Map<String, String> environment() throws ReflectiveOperationException {
    return (Map<String, String>)
        FieldUtils.readField(System.getenv(), "m", /* forceAccess= */ true);
  }
}

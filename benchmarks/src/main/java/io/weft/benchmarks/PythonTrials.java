package io.weft.benchmarks;

import static java.util.Objects.requireNonNull;

import io.weft.benchmarks.api.Comparison;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.FileUtils;

/** Runs {@code python_trials.py}, on the Spark that its PySpark brings. */
final class PythonTrials {
  static final String WORKLOAD = "python";
  static final String NEEDS =
      "python needs PYSPARK_PYTHON to name a Python with PySpark 4.1, pyarrow and pandas";

  /** What the script writes. */
  record Result(List<Comparison> times, MemoryScores.Reading memory) {}

  private static final String SCRIPT = "python_trials.py";
  private static final String PYTHON = System.getenv().getOrDefault("PYSPARK_PYTHON", "python3");

  private PythonTrials() {}

  static boolean canRun() throws InterruptedException {
    try {
      ProcessBuilder check = new ProcessBuilder(PYTHON, "-c", "import pyspark, pyarrow, pandas");
      return check.redirectError(ProcessBuilder.Redirect.DISCARD).start().waitFor() == 0;
    } catch (IOException noPython) {
      return false;
    }
  }

  static Result run(Launcher launcher, double scale, Map<String, String> extraConf)
      throws IOException, InterruptedException {
    Path files = Files.createTempDirectory(Files.createDirectories(launcher.workFolder()), "run");
    try (InputStream script =
        requireNonNull(PythonTrials.class.getResourceAsStream("/" + SCRIPT))) {
      Files.copy(script, files.resolve(SCRIPT));
      Path result = files.resolve("result");
      Map<String, String> conf = launcher.conf(Contender.WEFT, files, files.resolve("report.json"));
      conf.put("spark.jars", launcher.weftJar().toString());
      conf.put("spark.driver.memory", "3g");
      conf.put("spark.weft.heap.size", "2g");
      conf.put("spark.ui.enabled", "false");
      conf.put("spark.scheduler.minRegisteredResourcesRatio", "1");
      conf.putAll(extraConf);
      ProcessBuilder builder =
          new ProcessBuilder(
              PYTHON,
              files.resolve(SCRIPT).toString(),
              String.valueOf(scale),
              result.toString(),
              Launcher.JSON.writeValueAsString(conf));
      builder.environment().remove("SPARK_HOME");
      builder.environment().put("PYSPARK_PYTHON", PYTHON);

      launcher.execute(builder, step -> {});
      return Launcher.JSON.readValue(result.toFile(), Result.class);
    } finally {
      FileUtils.deleteQuietly(files.toFile());
    }
  }
}

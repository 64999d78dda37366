package io.weft.spark;

import io.weft.testbed.Command;
import java.nio.file.Path;
import java.util.Map;

/** Runs pytest against the module in the built jar. */
final class Pytest {
  private Pytest() {}

  static void run(String python, Path folder, Map<String, String> variables, String... arguments) {
    // PySpark brings its own Spark.
    new Command("env", "--unset=SPARK_HOME", python, "-m", "pytest", "-p", "no:cacheprovider")
        .with("--durations=20", "--basetemp=" + folder.resolve("files"))
        .with(arguments)
        .in(Path.of(System.getProperty("weft.root"), "spark-plugin/src/test/python"))
        .environment(Map.of("PYSPARK_PYTHON", python, "PYTHONPATH", System.getProperty("weft.jar")))
        .environment(variables)
        .loggingTo(Path.of("target/pytest.log"))
        .expect(0);
  }
}

package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Runs pytest against the module in the built jar. */
final class Pytest {
  private Pytest() {}

  static void run(String python, Path folder, Map<String, String> variables, List<String> arguments)
      throws Exception {
    List<String> command =
        new ArrayList<>(
            List.of(
                python,
                "-m",
                "pytest",
                "-p",
                "no:cacheprovider",
                "--durations=8",
                "--basetemp=" + folder.resolve("files")));
    command.addAll(arguments);
    Path output = Path.of("target/pytest.log").toAbsolutePath();
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .directory(new File(System.getProperty("weft.root"), "spark-plugin/src/test/python"))
            .redirectErrorStream(true)
            .redirectOutput(output.toFile());
    Map<String, String> environment = builder.environment();
    // PySpark brings its own.
    environment.remove("SPARK_HOME");
    environment.put("PYSPARK_PYTHON", python);
    environment.put("PYTHONPATH", System.getProperty("weft.jar"));
    environment.putAll(variables);
    Process process = builder.start();
    try {
      assertThat(process.waitFor(20, TimeUnit.MINUTES)).as("see %s", output).isTrue();
    } finally {
      process.destroy();
    }
    assertThat(process.exitValue()).as(Files.readString(output)).isZero();
  }
}

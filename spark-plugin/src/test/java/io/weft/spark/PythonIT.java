package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.arrow.testing.SampleBatches;
import io.weft.nativeloader.testing.Requirements;
import io.weft.nativeloader.testing.StandIn;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs pytest against the module in the built jar. {@code weft.pytest} has further arguments. */
class PythonIT {
  @Test
  void pytest(@TempDir Path folder) throws Exception {
    String python = System.getenv("PYSPARK_PYTHON");
    Requirements.require(
        python != null,
        "PYSPARK_PYTHON, with PySpark 4.1, pytest, pandas, scikit-learn and PyTorch");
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
    command.addAll(List.of(System.getProperty("weft.pytest", "-q").split(" ")));
    Path output = Path.of("target/pytest.log").toAbsolutePath();
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .directory(new File("src/test/python"))
            .redirectErrorStream(true)
            .redirectOutput(output.toFile());
    Map<String, String> environment = builder.environment();
    // PySpark brings its own.
    environment.remove("SPARK_HOME");
    environment.put("PYTHONPATH", System.getProperty("weft.jar"));
    environment.put(
        "WEFT_TEST_JARS",
        String.join(
            ",",
            System.getProperty("weft.jar"),
            System.getProperty("weft.test.jar"),
            SampleBatches.class.getProtectionDomain().getCodeSource().getLocation().getPath()));
    for (String gpu : List.of("cuda", "hip")) {
      StandIn standIn = StandIn.gpu(gpu, folder.resolve(gpu));
      environment.put("WEFT_TEST_STAND_IN_" + gpu, standIn.folder() + "/" + standIn.library());
    }
    Process process = builder.start();
    try {
      assertThat(process.waitFor(15, TimeUnit.MINUTES)).as("see %s", output).isTrue();
    } finally {
      process.destroy();
    }
    assertThat(process.exitValue()).as(Files.readString(output)).isZero();
  }
}

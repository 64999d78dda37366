package io.weft.spark;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;

/**
 * The Python tests that need only PySpark, on another release of it. {@code weft.test.pysparks} is
 * a folder with an environment for each, named as in {@code 3.5}.
 */
@Tag("long")
@EnabledIfSystemProperty(named = "weft.test.pysparks", matches = ".+")
class SparkPythonIT {
  @Test
  void pytest(@TempDir Path folder) throws Exception {
    String jar = System.getProperty("weft.jar");
    String release = Path.of(jar).getFileName().toString().split("[-_]", -1)[2];
    Path python = Path.of(System.getProperty("weft.test.pysparks"), release, "bin/python");
    assumeTrue(Files.exists(python), "no environment for PySpark " + release);
    Pytest.run(
        python.toString(),
        folder,
        Map.of("WEFT_TEST_JARS", jar),
        "-q",
        "one_host/test_broadcast.py",
        "one_host/test_udfs.py",
        "one_host/test_loaders.py",
        "one_host/test_training.py",
        "test_install.py",
        "test_worker_setups.py");
  }
}

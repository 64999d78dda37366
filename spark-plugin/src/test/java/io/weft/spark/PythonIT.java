package io.weft.spark;

import io.weft.arrow.testing.SampleBatches;
import io.weft.nativeloader.testing.Requirements;
import io.weft.nativeloader.testing.StandIn;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs pytest against the module in the built jar. {@code weft.pytest} has further arguments. */
class PythonIT {
  @TempDir Path folder;

  @Test
  void onTheHost() {
    pytest(new HashMap<>(), "--ignore=test_device.py", "--ignore=test_two_gpus.py");
  }

  @Test
  @Tag("environment")
  void onTheStandInGpus() {
    Requirements.require(
        System.getenv("WEFT_TEST_CUDA_PYTHON") != null,
        "WEFT_TEST_CUDA_PYTHON, with the CUDA build of pyarrow");
    Map<String, String> environment = new HashMap<>();
    for (String gpu : List.of("cuda", "hip")) {
      StandIn standIn = StandIn.gpu(gpu, folder.resolve(gpu));
      environment.put("WEFT_TEST_STAND_IN_" + gpu, standIn.folder() + "/" + standIn.library());
    }
    pytest(environment, "test_device.py", "test_two_gpus.py");
  }

  private void pytest(Map<String, String> environment, String... files) {
    String python = System.getenv("PYSPARK_PYTHON");
    Requirements.require(
        python != null,
        "PYSPARK_PYTHON, with PySpark 4.1, pytest, pandas, scikit-learn, PyTorch, Polars and DuckDB");
    environment.put(
        "WEFT_TEST_JARS",
        String.join(
            ",",
            System.getProperty("weft.jar"),
            System.getProperty("weft.test.jar"),
            SampleBatches.class.getProtectionDomain().getCodeSource().getLocation().getPath()));
    environment.put("PYTEST_ADDOPTS", System.getProperty("weft.pytest", "-q"));
    Pytest.run(python, folder, environment, files);
  }
}

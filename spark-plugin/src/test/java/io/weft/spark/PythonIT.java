package io.weft.spark;

import io.weft.arrow.testing.SampleBatches;
import io.weft.nativeloader.testing.Requirements;
import io.weft.nativeloader.testing.StandIn;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs pytest against the module in the built jar. {@code weft.pytest} has further arguments. */
class PythonIT {
  @Test
  void pytest(@TempDir Path folder) throws Exception {
    String python = System.getenv("PYSPARK_PYTHON");
    Requirements.require(
        python != null,
        "PYSPARK_PYTHON, with PySpark 4.1, pytest, pandas, scikit-learn, PyTorch, Polars and DuckDB");
    Requirements.require(
        System.getenv("WEFT_TEST_CUDA_PYTHON") != null,
        "WEFT_TEST_CUDA_PYTHON, with the CUDA build of pyarrow");
    Map<String, String> environment = new HashMap<>();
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
    Pytest.run(
        python, folder, environment, List.of(System.getProperty("weft.pytest", "-q").split(" ")));
  }
}

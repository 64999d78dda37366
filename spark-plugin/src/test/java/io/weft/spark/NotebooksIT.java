package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.Requirements;
import io.weft.spark.testing.QuickJvms;
import io.weft.testbed.Command;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The example notebooks, on the module in the built jar. */
class NotebooksIT {
  @Test
  void theyRunFromTopToBottomAndPlot(@TempDir Path folder) {
    Requirements.require(
        System.getenv("PYSPARK_PYTHON") != null,
        "PYSPARK_PYTHON, with PySpark 4.1, nbconvert, ipykernel and matplotlib");
    new Command(System.getProperty("weft.root") + "/bin/weft", "notebooks", folder.toString())
        .environment(
            Map.of("WEFT_NOTEBOOK_SCALE", "0.05", "JAVA_TOOL_OPTIONS", QuickJvms.FOR_SHORT_RUNS))
        .in(folder)
        .expect(0);
    Map.of(
            "1-switching-on",
            "Weft is running",
            "2-one-copy",
            "weights that 1 process loaded",
            "3-device-memory",
            "so the batch goes to host memory",
            "4-exchange",
            "so this runs in host memory",
            "5-team",
            "so this runs in host memory")
        .forEach(
            (name, text) ->
                assertThat(folder.resolve(name + ".html"))
                    .content()
                    .contains(text, "data:image/png"));
  }
}

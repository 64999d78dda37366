package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Requirements;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Spark's own shells, from a whole distribution, with the jar passed by {@code --jars}. */
class ShellsIT {
  @TempDir Path folder;

  @Test
  void sparkShell() throws Exception {
    typeInto(
        "spark-shell",
        """
        case class Item(key: Int, text: String)
        val groups = sc.parallelize(1 to 10000, 4).map(n => (n % 10, Item(n, "x"))).groupByKey(3)
        val sum = groups.map(_._2.map(_.key).sum).sum()
        val distinct = spark.range(10000).selectExpr("id % 77").distinct().count()
        println("ANSWERS " + (if (sum == 50005000 && distinct == 77) "AGREE" else "DIFFER"))
        :quit
        """);
  }

  @Test
  void pyspark() throws Exception {
    String session = Path.of(getClass().getResource("/pyspark_session.py").toURI()).toString();
    typeInto("pyspark", "exec(open('" + session + "').read()); run(spark); spark.stop()\n");
  }

  private void typeInto(String shell, String input) throws Exception {
    String home = System.getenv("WEFT_TEST_SPARK_HOME");
    Requirements.require(
        home != null, "WEFT_TEST_SPARK_HOME, a Spark 4.1 distribution with its shells");
    Path report = folder.resolve("report.json");
    Path output = folder.resolve("output");
    ProcessBuilder builder =
        new ProcessBuilder(
                Path.of(home, "bin", shell).toString(),
                "--master",
                Cluster.TWO_PROCESSES,
                "--jars",
                System.getProperty("weft.jar"),
                "--conf",
                "spark.plugins=io.weft.spark.WeftPlugin",
                "--conf",
                "spark.weft.strict=true",
                "--conf",
                "spark.weft.report.path=" + report,
                "--conf",
                "spark.ui.enabled=false")
            .directory(folder.toFile())
            .redirectInput(Files.writeString(folder.resolve("input"), input).toFile())
            .redirectErrorStream(true)
            .redirectOutput(output.toFile());
    builder.environment().put("SPARK_HOME", home);
    // Python runs the shell's start-up script only in an interactive session.
    builder.environment().put("PYSPARK_DRIVER_PYTHON_OPTS", "-i");
    builder.environment().put("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1");
    Process process = builder.start();
    try {
      assertThat(process.waitFor(5, TimeUnit.MINUTES)).isTrue();
    } finally {
      process.destroy();
    }
    assertThat(Files.readString(output)).contains("ANSWERS AGREE");
    JsonNode figures = new ObjectMapper().readTree(report.toFile());
    assertThat(figures.at("/readBytes/shm").asLong()).isPositive();
    assertThat(figures.at("/shuffle/spilledBytes").asLong()).isZero();
  }
}

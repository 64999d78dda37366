package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.weft.nativeloader.testing.Requirements;
import io.weft.spark.testing.Cluster;
import io.weft.testbed.Command;
import io.weft.testbed.Network;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Spark's own shells and its Connect server, from a whole distribution, with the jar passed by
 * {@code --jars}.
 */
@Tag("long")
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
        import io.weft.spark.Weft
        import org.apache.arrow.vector.{BigIntVector, VectorSchemaRoot}
        import scala.util.Using
        val batchOf = (n: Long) => { val v = new BigIntVector("n", Weft.allocator()); v.setSafe(0, n); v.setValueCount(1); VectorSchemaRoot.of(v) }
        val valueOf = (root: VectorSchemaRoot) => root.getVector("n").asInstanceOf[BigIntVector].get(0)
        val shared = Weft.share(batchOf(7))
        val opened = sc.range(0, 4).map(_ => Using.resource(shared.open())(valueOf)).sum()
        val moved = Weft.exchange(sc.range(0, 4).map(n => (n.toInt % 2, batchOf(n))), 2).map(valueOf).sum()
        val rows = Weft.share(spark.range(10)).select("id").toDataFrame().count()
        val ranks = sc.range(0, 2, 1, 2).barrier().mapPartitions { _ => Using.resource(Weft.team()) { team => val b = team.allocate(8); b.fetchAdd(1 - team.rank, 0, team.rank + 1); Iterator(b.waitUntil(0, _ > 0)) } }.collect().toList
        val api = opened == 28 && moved == 6 && rows == 10 && ranks == List(2, 1)
        println("ANSWERS " + (if (sum == 50005000 && distinct == 77 && api) "AGREE" else "DIFFER"))
        :quit
        """);
  }

  @Test
  void pyspark() throws Exception {
    String session = resource("/pyspark_session.py");
    typeInto("pyspark", "exec(open('" + session + "').read()); run(spark); spark.stop()\n");
  }

  @Test
  void connectServer() throws Exception {
    int port = Network.freePort();
    Process server =
        withWeft(
                "spark-submit",
                "--conf=spark.connect.grpc.binding.address=127.0.0.1",
                "--conf=spark.connect.grpc.binding.port=" + port,
                "--class=org.apache.spark.sql.connect.service.SparkConnectServer",
                "spark-internal")
            .loggingTo(Path.of("target/connect-server.log"))
            .start();
    try {
      // The client retries until the server listens.
      assertAnswersAgree(
          new Command(
              System.getenv("PYSPARK_PYTHON"),
              resource("/connect_client.py"),
              String.valueOf(port)));
    } finally {
      server.destroy();
    }
    assertThat(server.waitFor(2, TimeUnit.MINUTES)).isTrue();
    JsonNode report = reportOfShufflesInMemory();
    assertThat(report.at("/shuffle/arrowBytes").asLong()).isPositive();
    assertThat(report.at("/broadcast/joinsProbedInPlace").asLong()).isEqualTo(2);
  }

  private String resource(String name) throws Exception {
    return Path.of(getClass().getResource(name).toURI()).toString();
  }

  private void typeInto(String shell, String input) throws Exception {
    assertAnswersAgree(withWeft(shell).reading(Files.writeString(folder.resolve("input"), input)));
    reportOfShufflesInMemory();
  }

  private Command withWeft(String program, String... arguments) {
    String home = System.getenv("WEFT_TEST_SPARK_HOME");
    Requirements.require(
        home != null && System.getenv("PYSPARK_PYTHON") != null,
        "WEFT_TEST_SPARK_HOME, a Spark 4.1 distribution with its shells, and PYSPARK_PYTHON");
    return new Command(
            Path.of(home, "bin", program).toString(),
            "--master=" + Cluster.TWO_PROCESSES,
            "--jars=" + System.getProperty("weft.jar"),
            "--conf=spark.plugins=io.weft.spark.WeftPlugin",
            "--conf=spark.weft.strict=true",
            "--conf=spark.weft.report.path=report.json",
            "--conf=spark.ui.enabled=false")
        .with(arguments)
        .in(folder)
        .environment(Map.of("SPARK_HOME", home, "SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1"))
        // Python runs the shell's start-up script only in an interactive session.
        .environment(Map.of("PYSPARK_DRIVER_PYTHON_OPTS", "-i"));
  }

  private static void assertAnswersAgree(Command program) {
    assertThat(program.within(Duration.ofMinutes(5)).run().output()).contains("ANSWERS AGREE");
  }

  private JsonNode reportOfShufflesInMemory() throws Exception {
    JsonNode report = new ObjectMapper().readTree(folder.resolve("report.json").toFile());
    assertThat(report.at("/readBytes/shm").asLong()).isPositive();
    assertThat(report.at("/shuffle/spilledBytes").asLong()).isZero();
    return report;
  }
}

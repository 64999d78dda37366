package io.weft.spark;

import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import io.weft.nativeloader.testing.Requirements;
import io.weft.spark.report.Report;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.EverydayJob;
import io.weft.spark.testing.Plans;
import io.weft.spark.testing.SparkSubmit;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Beside plugins that replace SQL's operators. */
class OtherPluginsIT {
  private static final String WEFT = System.getProperty("weft.jar");
  private static final String COMET =
      Path.of(WEFT).resolveSibling("dependency/comet.jar").toString();

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  @Tag("environment")
  void cometKeepsItsPlansAndBothUseTheCDataInterface(boolean weftComesFirst) throws Exception {
    SparkSubmit submit =
        besideComet(weftComesFirst)
            .run(folder, "--class", CometJob.class.getName(), System.getProperty("weft.test.jar"));
    assertLeftToComet(submit);
  }

  @Test
  @Tag("environment")
  void thePythonModuleWorksBesideComet() throws Exception {
    Requirements.require(System.getenv("PYSPARK_PYTHON") != null, "PYSPARK_PYTHON");
    Path job = Path.of(OtherPluginsIT.class.getResource("/everyday_job.py").toURI());
    assertLeftToComet(besideComet(true).conf("spark.jars=" + WEFT).run(folder, job.toString()));
  }

  private SparkSubmit besideComet(boolean weftComesFirst) {
    String jars = weftComesFirst ? WEFT + ":" + COMET : COMET + ":" + WEFT;
    String plugins =
        weftComesFirst
            ? "io.weft.spark.WeftPlugin,org.apache.spark.CometPlugin"
            : "org.apache.spark.CometPlugin,io.weft.spark.WeftPlugin";
    return new SparkSubmit(folder)
        .conf(
            "spark.master=local[2]",
            "spark.plugins=" + plugins,
            "spark.driver.extraClassPath=" + jars,
            "spark.shuffle.manager=org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
            "spark.memory.offHeap.enabled=true",
            "spark.memory.offHeap.size=1g",
            "spark.weft.strict=true");
  }

  private static void assertLeftToComet(SparkSubmit submit) throws IOException {

    Report report = submit.report();
    assertThat(report.fallbacks()).isEmpty();
    assertThat(report.shuffle().heapBytes() + report.shuffle().diskBytes()).isZero();
    assertThat(submit.log().lines().filter(line -> line.contains("Weft leaves")))
        .singleElement()
        .asString()
        .contains(" INFO ", "Comet");
  }

  /** Comet passes every batch through the C Data interface. */
  public static final class CometJob {
    public static void main(String[] args) throws IOException {
      try (SparkSession spark =
          SparkSession.builder().config("spark.sql.shuffle.partitions", 4).getOrCreate()) {
        spark.range(100_000).selectExpr("id", "id % 10 AS key").write().parquet("numbers");
        Dataset<Row> numbers = spark.read().parquet("numbers");
        Dataset<Row> sums =
            numbers
                .join(functions.broadcast(numbers.selectExpr("id", "id AS other")), "id")
                .groupBy("key")
                .sum("other");
        EverydayJob.expect(
            sums.collectAsList().stream().mapToLong(row -> row.getLong(1)).sum(),
            100_000 * 99_999L / 2);
        String plan = sums.queryExecution().executedPlan().toString();
        EverydayJob.expect(
            plan.contains("CometExchange") && plan.contains("CometBroadcastHashJoin")
                ? "Comet's"
                : plan,
            "Comet's");

        EverydayJob.expect(
            Weft.share(numbers.repartition(3, col("key")))
                .toDataFrame()
                .selectExpr("sum(id)")
                .first()
                .getLong(0),
            100_000 * 99_999L / 2);
        EverydayJob.useTheApi(spark);
        exportAndReadNatively();
      }
    }

    private static void exportAndReadNatively() {
      BigIntVector vector = new BigIntVector("n", Weft.allocator());
      vector.setSafe(0, 42);
      vector.setValueCount(1);
      try (Memory array = new Memory(80);
          Memory schema = new Memory(72)) {
        array.clear();
        schema.clear();
        Weft.share(VectorSchemaRoot.of(vector))
            .exportTo(Pointer.nativeValue(array), Pointer.nativeValue(schema));
        Pointer column = array.getPointer(48).getPointer(0);
        EverydayJob.expect(column.getPointer(40).getPointer(Long.BYTES).getLong(0), 42);
        EverydayJob.expect(schema.getPointer(0).getString(0), "+s");
      }
    }
  }

  /** RAPIDS needs a GPU. Weft goes by its plugin's name, which a stand-in has here. */
  @Test
  void besideRapidsPlansKeepSparksExactClasses() {
    try (Cluster cluster =
        Cluster.weft(
            "spark.master=local[2]",
            "spark.plugins=io.weft.spark.WeftPlugin,com.nvidia.spark.SQLPlugin")) {
      for (boolean adaptive : List.of(true, false)) {
        cluster.spark.conf().set("spark.sql.adaptive.enabled", adaptive);
        Dataset<Row> joined =
            cluster
                .spark
                .range(200_000)
                .repartition(4, col("id"))
                .join(functions.broadcast(cluster.spark.range(100_000)), "id");
        assertThat(joined.collectAsList()).hasSize(100_000);
        assertThat(Plans.nodes(joined))
            .extracting(node -> node.getClass().getName())
            .contains(ShuffleExchangeExec.class.getName())
            .allMatch(name -> name.startsWith("org.apache.spark."));
      }
      assertThat(cluster.report().broadcast().heapBytes()).isZero();
      EverydayJob.useTheApi(cluster.spark);
      assertThat(cluster.report().shuffle().heapBytes()).isZero();
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }
}

package io.weft.spark;

import static org.apache.spark.sql.functions.col;
import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.Requirements;
import io.weft.spark.report.Report;
import io.weft.spark.testing.EverydayJob;
import io.weft.spark.testing.PushingJob;
import io.weft.spark.testing.ShuffleServiceOnYarn;
import io.weft.spark.testing.SparkSubmit;
import io.weft.spark.testing.Traffic;
import io.weft.testbed.Network;
import io.weft.testbed.Yarn;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.resource.ExecutorResourceRequests;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Hadoop's own YARN, whose monitor kills a container for its resident or its virtual size. */
@Tag("environment")
class YarnIT {
  /** What Spark asks for by default, for a JVM of 2 GiB. */
  private static final int CONTAINER_MIB = 2048 + 384;

  @TempDir static Path yarnFolder;
  private static Yarn yarn;
  @TempDir Path folder;
  private int earlierContainers;

  @BeforeAll
  static void start() throws Exception {
    yarn =
        new Yarn(
            SparkSubmit.home(),
            System.getProperty("weft.root")
                + "/testbed/target/yarn/*:"
                + System.getProperty("weft.test.jar"),
            yarnFolder,
            Map.of(
                "yarn.nodemanager.aux-services",
                "spark_shuffle",
                "yarn.nodemanager.aux-services.spark_shuffle.class",
                ShuffleServiceOnYarn.class.getName(),
                ShuffleServiceOnYarn.PORT,
                Integer.toString(Network.freePort()),
                "yarn.nodemanager.container-monitor.interval-ms",
                "500"));
  }

  @AfterAll
  static void stop() {
    if (yarn != null) {
      yarn.close();
    }
  }

  @BeforeEach
  void countContainers() throws IOException {
    earlierContainers = yarn.containerSizes().size();
  }

  @AfterEach
  void noContainerWasKilled() throws IOException {
    assertThat(yarn.kills()).isEmpty();
  }

  private SparkSubmit submit(String mode) {
    return new SparkSubmit(folder)
        .environment(yarn.environment())
        .conf(yarn.settings())
        .conf(
            "spark.submit.deployMode=" + mode,
            "spark.jars=" + System.getProperty("weft.jar"),
            "spark.weft.strict=true",
            "spark.driver.memory=2g",
            "spark.executor.memory=2g");
  }

  private Report runJvmJob(Class<?> main, SparkSubmit submit) throws Exception {
    return submit
        // As in a long job, only the overhead is left.
        .conf("spark.executor.extraJavaOptions=-Xms2g -XX:+AlwaysPreTouch " + SparkSubmit.QUICK)
        .run(yarn.containerLogs(), "--class", main.getName(), System.getProperty("weft.test.jar"))
        .report();
  }

  private List<Integer> containers() throws IOException {
    return yarn.containerSizes().stream().skip(earlierContainers).toList();
  }

  @ParameterizedTest
  @CsvSource({"client, false", "cluster, true"})
  void oneFlagCarriesAJobInContainersOfTheDefaultSize(String mode, boolean encrypted)
      throws Exception {
    Report report =
        runJvmJob(EverydayJob.class, submit(mode).conf("spark.io.encryption.enabled=" + encrypted));

    Traffic.of(report).assertOnDisk("disk");
    assertThat(report.broadcast().stockBytes()).isZero();
    assertThat(report.broadcast().heapBytes() + report.broadcast().spilledBytes())
        .isGreaterThan(16L * EverydayJob.ROWS);
    assertThat(report.fallbacks()).isEmpty();
    assertThat(containers()).containsExactly(CONTAINER_MIB, CONTAINER_MIB, CONTAINER_MIB);
  }

  @Test
  @Tag("long")
  void aHeapIsAddedToTheContainersAndUsed() throws Exception {
    Report report =
        runJvmJob(EverydayJob.class, submit("client").conf("spark.weft.heap.size=512m"));

    Traffic.of(report).assertInMemory("shm");
    assertThat(containers())
        .containsExactly(CONTAINER_MIB, CONTAINER_MIB + 512, CONTAINER_MIB + 512);
  }

  @Test
  @Tag("long")
  void aLargerResourceProfileHasTheHeapToo() throws Exception {
    Report report =
        runJvmJob(
            ProfileJob.class,
            submit("client")
                .conf(
                    "spark.weft.heap.size=128m",
                    "spark.dynamicAllocation.enabled=true",
                    "spark.dynamicAllocation.maxExecutors=1",
                    "spark.executor.instances=0"));

    Traffic.of(report).assertInMemory("shm");
    assertThat(containers()).contains(6144 + 384 + 128);
  }

  /** Shuffles on executors whose tenth of the JVM's heap is more than their whole overhead. */
  public static final class ProfileJob {
    public static void main(String[] args) {
      try (JavaSparkContext context = new JavaSparkContext(new SparkConf())) {
        ResourceProfile large =
            new ResourceProfileBuilder()
                .require(new ExecutorResourceRequests().memory("6g").cores(1))
                .build();
        EverydayJob.expect(
            context
                .parallelize(List.of(1, 2, 3), 1)
                .withResources(large)
                .repartition(2)
                .withResources(large)
                .reduce(Integer::sum),
            6);
      }
    }
  }

  @Test
  void pySparkInClusterMode() throws Exception {
    runPythonJob("cluster");
  }

  @Test
  @Tag("long")
  void pySparkInClientMode() throws Exception {
    runPythonJob("client");
  }

  private void runPythonJob(String mode) throws Exception {
    String python = System.getenv("PYSPARK_PYTHON");
    Requirements.require(python != null, "PYSPARK_PYTHON");
    Report report =
        submit(mode)
            .conf("spark.pyspark.python=" + python)
            .run(
                yarn.containerLogs(),
                Path.of(YarnIT.class.getResource("/everyday_job.py").toURI()).toString())
            .report();

    Traffic.of(report).assertOnDisk("disk");
    assertThat(report.fallbacks()).isEmpty();
  }

  @Test
  void theShuffleServiceOutlivesExecutorsThatDynamicAllocationReleases() throws Exception {
    Report report =
        runJvmJob(
            OutlivingJob.class,
            submit("client")
                .conf(
                    "spark.io.encryption.enabled=true",
                    "spark.shuffle.service.enabled=true",
                    "spark.dynamicAllocation.enabled=true",
                    "spark.dynamicAllocation.maxExecutors=1",
                    "spark.executor.instances=1",
                    "spark.dynamicAllocation.executorIdleTimeout=3s"));

    Traffic traffic = Traffic.of(report);
    traffic.assertOnDisk("disk");
    assertThat(traffic.read().get("disk"))
        .as("written once, read twice")
        .isGreaterThan(traffic.disk() * 3 / 2);
  }

  @ParameterizedTest
  @ValueSource(strings = {"0", "256m"})
  void pushedBlocksAreMergedAndRead(String heap) throws Exception {
    Report report =
        runJvmJob(
            PushingJob.class,
            submit("client")
                .conf(
                    "spark.weft.heap.size=" + heap,
                    "spark.serializer=org.apache.spark.serializer.KryoSerializer",
                    "spark.shuffle.service.enabled=true",
                    "spark.shuffle.push.enabled=true",
                    "spark.shuffle.push.mergersMinStaticThreshold=1",
                    "spark.shuffle.push.minShuffleSizeToWait=0",
                    "spark.shuffle.push.finalize.timeout=2s",
                    "spark.hadoop.test.folder=" + yarnFolder));

    Traffic traffic = Traffic.of(report);
    assertThat(heap.equals("0") ? traffic.disk() : traffic.heap()).isPositive();
    assertThat(traffic.stock() + traffic.spilled()).isZero();
  }

  /** Reads a shuffle again once all executors have left. */
  public static final class OutlivingJob {
    public static void main(String[] args) throws IOException, InterruptedException {
      try (SparkSession spark = SparkSession.builder().getOrCreate()) {
        // Coalesced, so that a task reads many blocks of each map.
        JavaRDD<Long> ids = spark.range(0, 500_000, 1, 3).repartition(col("id")).javaRDD();
        EverydayJob.expect(ids.reduce(Long::sum), 500_000 * 499_999L / 2);
        while (!spark.sparkContext().getExecutorIds().isEmpty()) {
          Thread.sleep(100);
        }
        EverydayJob.expect(ids.reduce(Long::sum), 500_000 * 499_999L / 2);
      }
    }
  }
}

package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.spark.plugin.WeftDriver;
import io.weft.spark.testing.Cgroups;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.DriverLog;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.QuickJvms;
import io.weft.spark.testing.Testbed;
import io.weft.spark.testing.Traffic;
import io.weft.testbed.Standalone;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Executors in containers, which share little and are held to a limit. */
@Timeout(240)
@Tag("long")
class ContainersIT {
  private static final long MIB = 1 << 20;

  @TempDir Path folder;
  private Path volume;

  @BeforeEach
  void makeVolume() throws IOException {
    volume = Files.createTempDirectory(Path.of("/dev/shm"), "volume");
  }

  @AfterEach
  void removeVolume() throws IOException {
    FileUtils.deleteDirectory(volume.toFile());
  }

  private static String withHeapInUse() {
    return "spark.executor.extraJavaOptions=-Xms1g -XX:+AlwaysPreTouch " + QuickJvms.options();
  }

  private static Traffic shuffle(Cluster cluster, int megabytes) {
    return cluster.traffic(
        () ->
            assertThat(Payloads.checksum(Payloads.shuffled(cluster, megabytes, 16, 8)))
                .isEqualTo(Payloads.expectedChecksum(megabytes)));
  }

  @Test
  void podsShareMemoryThroughAFolderAndAreToldSoOnceIfTheyDoNot() throws Exception {
    try (Standalone pods = new Standalone(Testbed.sparkHome(), folder)) {
      pods.startWorker(pods.network.addPod(volume), 1, List.of());
      pods.startWorker(pods.network.addPod(volume), 1, List.of());
      try (Cluster cluster = Testbed.weft(pods, 2, "spark.weft.heap.directory=" + volume)) {
        shuffle(cluster, 100).assertInMemory("shm");
        assertThat(cluster.report().fallbacks()).isEmpty();
      }
      try (DriverLog log = new DriverLog();
          Cluster cluster = Testbed.weft(pods, 2)) {
        assertThat(shuffle(cluster, 4).read()).containsOnlyKeys("shm", "spark");
        shuffle(cluster, 4);
        assertThat(log.weftWarnings())
            .singleElement()
            .asString()
            .contains("another container", "spark.weft.heap.directory");
      }
    }
  }

  @Test
  void defaultSettingsFitATightLimitAndASmallDevShm() throws Exception {
    Path sparkHome = Testbed.sparkHome();
    // What Kubernetes grants an executor of 1 GiB, and as much again as the worker takes.
    Path group = Cgroups.child((1024 + 384 + 400) * MIB);
    try (Standalone pods = new Standalone(sparkHome, folder)) {
      pods.startWorker(pods.network.addPod(volume), 2, Cgroups.enter(group));
      try (Cluster cluster = Testbed.weft(pods, 1, "spark.executor.cores=2", withHeapInUse())) {
        Set<String> executors = cluster.executorIds();
        Traffic traffic = shuffle(cluster, 500);
        assertThat(traffic.heap()).isPositive();
        assertThat(traffic.spilled()).isPositive();
        assertThat(cluster.executorIds()).isEqualTo(executors);
      }
      assertThat(Files.readString(group.resolve("memory.oom_control"))).contains("oom_kill 0");
    } finally {
      await().until(group.toFile()::delete);
    }
  }

  @Test
  void aWatchdogThatAddsUpMappingsCountsOnlyTheExecutorsOwnHeap() {
    long heap = 128 * MIB;
    long[] stock = peakSizes("spark.plugins=");
    long[] weft = peakSizes("spark.weft.heap.size=" + heap);
    // Weft's own classes, threads and buffers lie in Spark's overhead of 384 MiB.
    long slack = 48 * MIB;
    assertThat(weft[0]).as("resident").isBetween(stock[0] + heap / 2, stock[0] + heap + slack);
    assertThat(weft[1]).as("virtual").isLessThan(stock[1] + heap + slack);
  }

  /** The largest resident and virtual size of an executor that believes itself under YARN. */
  private long[] peakSizes(String setting) {
    try (Cluster cluster =
        Cluster.weft(
            setting,
            "spark.executorEnv.CONTAINER_ID=container_1",
            "spark.executorEnv.LOCAL_DIRS=" + folder,
            "spark.executorEnv.MALLOC_ARENA_MAX=1",
            withHeapInUse())) {
      assertThat(Payloads.checksum(Payloads.shuffled(cluster, 220, 16, 8)))
          .isEqualTo(Payloads.expectedChecksum(220));
      WeftDriver.current()
          .ifPresent(
              driver ->
                  assertThat(driver.report().readBytes().get("shm")).isGreaterThan(150_000_000));
      List<String> statuses =
          cluster.onEachExecutor(() -> Files.readString(Path.of("/proc/self/status")));
      return Stream.of("VmHWM", "VmPeak")
          .mapToLong(
              key ->
                  statuses.stream()
                      .flatMap(String::lines)
                      .filter(line -> line.startsWith(key))
                      .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")) << 10)
                      .max()
                      .orElseThrow())
          .toArray();
    }
  }
}

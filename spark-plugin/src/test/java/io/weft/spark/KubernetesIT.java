package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.spark.report.Report;
import io.weft.spark.testing.EverydayJob;
import io.weft.spark.testing.Kubelet;
import io.weft.spark.testing.KubernetesApi;
import io.weft.spark.testing.SparkSubmit;
import io.weft.spark.testing.Testbed;
import io.weft.spark.testing.Traffic;
import io.weft.testbed.Network;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * Cluster mode against a real API server. The pods run in namespaces, under their memory limits.
 */
@Timeout(300)
@Tag("environment")
class KubernetesIT {
  private static final Path MANIFESTS =
      Path.of(System.getProperty("weft.root"), "deploy/kubernetes");

  @TempDir Path folder;
  private Path volume;
  private Network network;
  private KubernetesApi api;
  private Kubelet node;
  private List<Kubelet.Pod> pods;

  @BeforeEach
  void start() throws Exception {
    Testbed.sparkHome();
    KubernetesApi.programs();
    volume = Files.createTempDirectory(Path.of("/dev/shm"), "volume");
    network = new Network(folder.resolve("pods"));
    api = new KubernetesApi(folder.resolve("api"), network.ownAddress());
    node = new Kubelet(api, network, volume, folder.resolve("node"));
  }

  @AfterEach
  void stop() throws Exception {
    for (AutoCloseable part : new AutoCloseable[] {node, api, network}) {
      if (part != null) {
        part.close();
      }
    }
    if (volume != null) {
      FileUtils.deleteDirectory(volume.toFile());
    }
  }

  private Report run(String... settings) throws Exception {
    SparkSubmit submit =
        new SparkSubmit(folder)
            .conf(api.settings())
            .conf(
                "spark.submit.deployMode=cluster",
                "spark.kubernetes.submission.waitAppCompletion=false",
                "spark.jars=local://" + System.getProperty("weft.jar"),
                "spark.executor.instances=2",
                "spark.scheduler.minRegisteredResourcesRatio=1",
                "spark.weft.strict=true",
                // As in a long job, only the overhead is left.
                "spark.executor.extraJavaOptions=-XX:+AlwaysPreTouch " + SparkSubmit.QUICK)
            .conf(settings)
            .run(
                folder.resolve("api"),
                "--class",
                EverydayJob.class.getName(),
                "local://" + System.getProperty("weft.test.jar"));

    pods = node.runUntilTheDriverEnds();
    assertThat(pods.get(0).process().exitValue())
        .withFailMessage(() -> SparkSubmit.endsOfLogs(folder.resolve("pods")))
        .isZero();
    for (Kubelet.Pod pod : pods) {
      assertThat(pod.cgroup().resolve("memory.oom_control")).content().contains("oom_kill 0");
    }
    return submit.report();
  }

  @Test
  void oneFlagCarriesAJobInPodsOfTheDefaultSize() throws Exception {
    Report report = run();

    assertThat(pods)
        .extracting(Kubelet.Pod::memoryLimit)
        .containsExactly("1408Mi", "1408Mi", "1408Mi");
    Traffic.of(report).assertOnDisk("disk", "files");
    assertThat(report.broadcast().heapBytes()).as("the driver's pod has no room either").isZero();
    assertThat(report.broadcast().spilledBytes()).isGreaterThan(16L * EverydayJob.ROWS);
    assertThat(report.fallbacks()).isEmpty();
  }

  @Test
  void withTheShippedManifestsPodsShareTheirHeaps() throws Exception {
    String[] parts = Files.readString(MANIFESTS.resolve("heap-volume.yaml")).split("---\n", -1);
    assertThatThrownBy(
            () -> api.create("/api/v1/persistentvolumes", parts[0].replace("local:", "lokal:")))
        .hasMessageContaining("unknown field");
    api.create("/api/v1/persistentvolumes", parts[0]);
    api.create(KubernetesApi.NAMESPACE + "/persistentvolumeclaims", parts[1]);

    Report report =
        run(
            "spark.kubernetes.executor.podTemplateFile=" + MANIFESTS.resolve("executor-pod.yaml"),
            "spark.kubernetes.driver.podTemplateFile=" + MANIFESTS.resolve("executor-pod.yaml"),
            "spark.weft.heap.directory=" + volume,
            "spark.weft.heap.size=256m");

    assertThat(pods)
        .extracting(Kubelet.Pod::memoryLimit)
        .containsExactly("1408Mi", "1664Mi", "1664Mi");
    assertThat(pods)
        .allSatisfy(
            pod ->
                assertThat(pod.container().findValuesAsText("mountPath"))
                    .contains("/var/run/weft"));
    Traffic.of(report).assertInMemory("shm");
  }
}

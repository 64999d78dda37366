package io.weft.spark.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.StandIn;
import io.weft.spark.plugin.WeftRuntime;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Applications on the stand-in GPU. */
public final class GpuCluster {
  private GpuCluster() {}

  /**
   * Spark gives each of the two executors another of the stand-in's devices, and the driver none.
   */
  public static Cluster withAssignedGpus(StandIn standIn, String... settings) throws IOException {
    Path script = Path.of(standIn.folder(), "discover.sh");
    Files.writeString(
        script,
        """
        #!/bin/sh
        mkdir "$0.first" 2>/dev/null
        echo "{\\"name\\": \\"gpu\\", \\"addresses\\": [\\"$?\\"]}"
        """);
    assertThat(script.toFile().setExecutable(true)).isTrue();
    return start(
        standIn,
        Stream.concat(
                Stream.of(
                    "spark.worker.resource.gpu.amount=1",
                    "spark.worker.resource.gpu.discoveryScript=" + script,
                    "spark.executor.resource.gpu.amount=1",
                    "spark.task.resource.gpu.amount=1"),
                Stream.of(settings))
            .toArray(String[]::new));
  }

  /** Spark schedules no GPUs, and every executor sees only the first. */
  public static Cluster on(StandIn standIn, String... settings) {
    Stream<String> visible =
        Stream.of("CUDA", "HIP")
            .map(vendor -> "spark.executorEnv." + vendor + "_VISIBLE_DEVICES=0");
    return start(standIn, Stream.concat(visible, Stream.of(settings)).toArray(String[]::new));
  }

  private static Cluster start(StandIn standIn, String... settings) {
    return Cluster.weft(
        Stream.concat(
                Stream.of(
                    "spark.weft.library.path=" + standIn.folder(),
                    "spark.weft.memory=device",
                    "spark.weft.device.size=64m",
                    // Or one executor might run all reduce tasks.
                    "spark.shuffle.reduceLocality.enabled=false"),
                Stream.of(settings))
            .toArray(String[]::new));
  }

  /** Of both executors together. */
  public static long counter(Cluster cluster, StandIn standIn, String name) {
    return cluster.onEachExecutor(() -> standIn.counter(name)).stream()
        .mapToLong(Long::longValue)
        .sum();
  }

  public static long deviceBytesInUse(Cluster cluster) {
    return cluster
        .onEachExecutor(() -> WeftRuntime.require().fabric().deviceHeap().orElseThrow().usedBytes())
        .stream()
        .mapToLong(Long::longValue)
        .sum();
  }
}

package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.FabricException;
import io.weft.nativeloader.testing.StandIn;
import io.weft.spark.report.Fallback;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.GpuCluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Traffic;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.stream.LongStream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.broadcast.Broadcast;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Shuffles and broadcasts with {@code spark.weft.memory=device}, on the stand-in GPU. */
@Timeout(300)
@Tag("environment")
class DeviceMemoryIT {
  @TempDir Path folder;

  private static Traffic shuffle(Cluster cluster, int megabytes) {
    return read(cluster, Payloads.shuffled(cluster, megabytes, 8, 4), megabytes);
  }

  private static Traffic read(
      Cluster cluster, JavaPairRDD<Integer, byte[]> shuffled, int megabytes) {
    return cluster.traffic(
        () ->
            assertThat(Payloads.checksum(shuffled))
                .isEqualTo(Payloads.expectedChecksum(megabytes)));
  }

  private static void broadcastAndSum(Cluster cluster) {
    long[] values = LongStream.range(0, 1 << 20).toArray();
    Broadcast<long[]> broadcast = cluster.context.broadcast(values);
    assertThat(cluster.onEachExecutor(() -> LongStream.of(broadcast.value()).sum()))
        .containsOnly(LongStream.of(values).sum());
  }

  @Test
  void dataLivesOnTheDeviceAndOverflowsToTheHostAndThenToDisk() {
    StandIn standIn = StandIn.gpu("hip", folder);
    try (Cluster cluster =
        GpuCluster.on(standIn, "spark.weft.device.size=16m", "spark.weft.heap.size=24m")) {
      JavaPairRDD<Integer, byte[]> held = Payloads.shuffled(cluster, 10, 8, 4);
      read(cluster, held, 10).assertInMemory("hip");
      assertThat(GpuCluster.deviceBytesInUse(cluster)).isGreaterThan(10_000_000);
      assertThat(cluster.heapBytesInUse()).isLessThan(100_000);
      Reference.reachabilityFence(held);
      long read = GpuCluster.counter(cluster, standIn, "bytesToHost");
      broadcastAndSum(cluster);
      assertThat(GpuCluster.counter(cluster, standIn, "bytesToHost") - read)
          .isEqualTo(2 * (8 << 20));
      assertThat(cluster.report().fallbacks()).isEmpty();
      cluster.removeAllShuffles();

      Traffic overflowing = shuffle(cluster, 44);
      assertThat(overflowing.read()).containsOnlyKeys("hip", "shm");
      assertThat(cluster.report().fallbacks())
          .extracting(Fallback::remedy)
          .containsExactly("raise spark.weft.device.size");
      cluster.removeAllShuffles();

      assertThat(shuffle(cluster, 120).spilled()).isPositive();
      assertThat(cluster.report().heap().devicePeakBytes()).isBetween(15L << 20, 16L << 20);
      cluster.removeAllShuffles();
      assertThat(GpuCluster.deviceBytesInUse(cluster)).isZero();
    }
  }

  @Test
  void executorsWithNoWorkingGpuTakePart() {
    StandIn standIn = StandIn.gpu("cuda", folder);
    try (Cluster cluster = GpuCluster.on(standIn, "spark.weft.strict=false")) {
      assertThat(
              cluster.onEachExecutor(
                  () -> {
                    standIn.fail(
                        "cuDevicePrimaryCtxRetain", TaskContext.getPartitionId() == 0 ? 100 : 0);
                    return standIn.counter("contexts");
                  }))
          .containsOnly(0L);
      assertThat(shuffle(cluster, 10).read()).containsOnlyKeys("cuda", "shm", "spark");
      broadcastAndSum(cluster);
      assertThat(cluster.report().fallbacks())
          .extracting(Fallback::what)
          .containsExactlyInAnyOrder("the transport cuda", "some reads over cuda");

      // The other one's device breaks under a shuffle that it holds.
      JavaPairRDD<Integer, byte[]> held = Payloads.shuffled(cluster, 10, 8, 4);
      held.count();
      cluster.onEachExecutor(
          () -> {
            standIn.fail("execute", 1);
            return true;
          });
      assertThat(Payloads.checksum(held)).isEqualTo(Payloads.expectedChecksum(10));
      broadcastAndSum(cluster);
      shuffle(cluster, 10).assertInMemory("shm");
    }
  }

  @Test
  void theHostStillSpillsOnceTheDeviceHasFailed() {
    StandIn standIn = StandIn.gpu("cuda", folder);
    try (Cluster cluster =
        GpuCluster.on(
            standIn,
            "spark.master=local[2]",
            "spark.weft.strict=false",
            "spark.weft.device.size=4m",
            "spark.weft.heap.size=8m")) {
      JavaPairRDD<Integer, byte[]> onBoth = Payloads.shuffled(cluster, 8, 1, 4);
      onBoth.count();
      standIn.fail("execute", 1);
      assertThatThrownBy(
              () -> Weft.device().orElseThrow().allocate(8).download(0, ByteBuffer.allocate(8)))
          .isInstanceOf(FabricException.class);
      assertThat(shuffle(cluster, 20).spilled()).isPositive();
      Reference.reachabilityFence(onBoth);
    }
  }

  @Test
  void aMissingDeviceGivesTheNextTransportOrUnderStrictAnError() {
    StandIn standIn = StandIn.gpu("cuda", folder);
    standIn.fail("cuInit", 100);
    try (Cluster cluster =
        GpuCluster.on(standIn, "spark.master=local[2]", "spark.weft.strict=false")) {
      shuffle(cluster, 1).assertInMemory("shm");
      assertThat(cluster.report().fallbacks())
          .extracting(Fallback::what)
          .containsExactly("the transport cuda", "the transport hip");
      assertThat(cluster.report().fallbacks().get(0).reason()).contains("no device");
      assertThat(Weft.device()).isEmpty();
    }
    assertThatThrownBy(() -> GpuCluster.on(standIn, "spark.master=local[2]"))
        .hasMessageContainingAll("spark.weft.strict", "no device");
    try (Cluster cluster = GpuCluster.on(standIn, "spark.executorEnv.STAND_IN_FAIL=cuInit:100")) {
      assertThatThrownBy(() -> shuffle(cluster, 1))
          .hasMessageContainingAll("spark.weft.strict", "no device");
    }
  }

  @Test
  void docaIsSwitchedOnByItsAddresses() {
    StandIn standIn = StandIn.gpu("cuda", folder);
    try (Cluster cluster =
        GpuCluster.on(
            standIn,
            "spark.master=local[2]",
            "spark.weft.doca.gpu=a0:00.0, B0:00.0",
            "spark.weft.doca.nic=0000:03:00.0,0000:17:00.0")) {
      shuffle(cluster, 5).assertInMemory("cuda");
      assertThat(standIn.counter("bytesByDoca")).isGreaterThan(10_000_000);
    }
  }

  @Test
  void anExecutorThatWasGivenNoGpuTakesNoneOfSeveral() {
    StandIn standIn = StandIn.gpu("cuda", folder);
    try (Cluster cluster =
        GpuCluster.on(
            standIn, "spark.weft.strict=false", "spark.executorEnv.CUDA_VISIBLE_DEVICES=0,1")) {
      assertThat(cluster.onEachExecutor(() -> Weft.device().isPresent())).containsOnly(false);
      assertThat(GpuCluster.counter(cluster, standIn, "contexts")).isZero();
      assertThat(cluster.report().fallbacks().get(0).reason())
          .contains("spark.executor.resource.gpu.amount");
    }
  }

  @Test
  void aNeighboursMemoryThatCannotBeOpenedIsServedByItsOwnerAndReported() {
    StandIn standIn = StandIn.gpu("cuda", folder);
    try (Cluster cluster =
        GpuCluster.on(
            standIn, "spark.executorEnv.STAND_IN_FAIL=cuMemImportFromShareableHandle:217")) {
      assertThat(shuffle(cluster, 10).read()).containsOnlyKeys("cuda", "spark");
      assertThat(cluster.report().fallbacks())
          .filteredOn(fallback -> fallback.what().equals("some copies over cuda"))
          .isNotEmpty()
          .allMatch(fallback -> fallback.reason().contains("217"));
    }
  }

  @Test
  void besideRapidsTheSettingThatMakesRoomIsNamedUntilItIsSet() {
    StandIn standIn = StandIn.gpu("cuda", folder);
    String local = "spark.master=local[2]";
    String plugins = "spark.plugins=io.weft.spark.WeftPlugin,com.nvidia.spark.SQLPlugin";
    try (Cluster cluster = GpuCluster.on(standIn, local, plugins)) {
      assertThat(cluster.report().fallbacks())
          .extracting(Fallback::remedy)
          .singleElement()
          .asString()
          .contains("spark.rapids.memory.gpu.reserve");
    }
    try (Cluster cluster =
        GpuCluster.on(standIn, local, plugins, "spark.rapids.memory.gpu.reserve=4g")) {
      assertThat(cluster.report().fallbacks()).isEmpty();
    }
  }
}

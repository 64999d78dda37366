package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.spark.testing.Cgroups;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import io.weft.spark.testing.Testbed;
import io.weft.spark.testing.Traffic;
import io.weft.testbed.Command;
import io.weft.testbed.Standalone;
import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** A neighbour grows under a memory limit that the kernel enforces, after the heap has filled. */
@Timeout(240)
@Tag("environment")
class HostPressureIT {
  private static final long MIB = 1 << 20;
  private static final int SHUFFLED_MEGABYTES = 400;

  @TempDir Path folder;

  @Test
  void anIdleExecutorGivesItsHeapBack() throws Exception {
    Path sparkHome = Testbed.sparkHome();
    Path group = Cgroups.child(2400 * MIB);
    try (Standalone host = new Standalone(sparkHome, folder)) {
      host.startWorker(
          host.network.addPod(Files.createDirectory(folder.resolve("volume"))),
          2,
          Cgroups.enter(group));
      try (Cluster cluster =
          Testbed.weft(host, 1, "spark.executor.cores=2", "spark.executor.memory=512m")) {
        Set<String> executors = cluster.executorIds();
        JavaPairRDD<Integer, byte[]> shuffled =
            Payloads.shuffled(cluster, SHUFFLED_MEGABYTES, 16, 8);
        cluster.traffic(shuffled::count).assertInMemory("shm");

        // Half of the heap more than there is.
        long wanted = 2400 * MIB - unreclaimable(group) + SHUFFLED_MEGABYTES / 2 * MIB;
        assertThat(grow(group, wanted)).as("the neighbour's exit code").isZero();

        assertThat(Files.readString(group.resolve("memory.oom_control"))).contains("oom_kill 0");
        assertThat(cluster.report().fallbacks().toString()).contains("has run short of memory");
        Traffic again =
            cluster.traffic(
                () ->
                    assertThat(Payloads.checksum(shuffled))
                        .isEqualTo(Payloads.expectedChecksum(SHUFFLED_MEGABYTES)));
        assertThat(again.heap()).as("written again").isZero();
        assertThat(again.read()).containsKey("disk");
        assertThat(cluster.executorIds()).isEqualTo(executors);
      }
    } finally {
      await().until(group.toFile()::delete);
    }
  }

  private static long unreclaimable(Path group) throws IOException {
    return Files.readAllLines(group.resolve("memory.stat")).stream()
        .filter(line -> line.startsWith("total_rss ") || line.startsWith("total_shmem "))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
        .sum();
  }

  private static int grow(Path group, long bytes) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(Cgroups.enter(group));
    command.addAll(
        List.of(
            Command.JAVA,
            "-Xmx16m",
            "-XX:MaxDirectMemorySize=4g",
            "-cp",
            System.getProperty("weft.test.jar"),
            Neighbour.class.getName(),
            Long.toString(bytes)));
    return new Command(command).run().status();
  }

  /** Touches about 150 MB a second. */
  static final class Neighbour {
    public static void main(String[] args) throws InterruptedException {
      List<ByteBuffer> held = new ArrayList<>();
      for (long left = Long.parseLong(args[0]); left > 0; left -= 8 * MIB) {
        held.add(ByteBuffer.allocateDirect(8 << 20));
        Thread.sleep(50);
      }
      Reference.reachabilityFence(held);
    }
  }
}

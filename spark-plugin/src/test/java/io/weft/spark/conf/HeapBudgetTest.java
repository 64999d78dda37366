package io.weft.spark.conf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.weft.fabric.heap.SystemMemory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HeapBudgetTest {
  private static final long MIB = 1 << 20;

  @TempDir Path root;

  private final SparkConf conf = new SparkConf();
  private long sharedMib;
  private long tmpfsMib;

  private HeapBudget budget(double hostShare, long availableMib) throws IOException {
    Files.writeString(
        Files.createDirectories(root.resolve("proc")).resolve("meminfo"),
        "MemTotal: %d kB\nMemAvailable: %d kB\nShmem: %d kB\n"
            .formatted(32 << 20, availableMib << 10, sharedMib << 10));
    return new HeapBudget(
        new WeftConf(conf),
        new HeapBudget.Jvm(false, 3072 * MIB, hostShare, () -> tmpfsMib * MIB),
        new SystemMemory(root));
  }

  @Test
  void theDefaultIsHalfOfWhatTheHostsShareLeaves() throws IOException {
    conf.set("spark.memory.offHeap.enabled", "true")
        .set("spark.memory.offHeap.size", "1g")
        .set("spark.executor.pyspark.memory", "512");
    assertThat(budget(0.25, 0).limit()).isEqualTo((8192 - 3072 - 1024 - 512 - 384) / 2 * MIB);
    assertThat(budget(0.1, 0).hasOwnMemory()).isFalse();
  }

  @Test
  void aContainersRequestBoundsEvenAnExplicitSize() throws IOException {
    conf.setMaster("yarn").set("spark.executor.memory", "3g");
    assertThat(budget(1, 0).hasOwnMemory()).isFalse();
    assertThat(budget(1, 0).limit()).as("for the API").isEqualTo(96 * MIB);
    conf.set("spark.executor.memoryOverhead", "1408");
    assertThat(budget(1, 0).hasOwnMemory()).as("the job's own overhead").isFalse();
    conf.set("spark.weft.heap.size", "8g");
    assertThat(budget(1, 0).limit()).isEqualTo(1024 * MIB);
  }

  @Test
  void headroomLeavesTheJvmWhatItHasNotTouchedYet() throws IOException {
    conf.set("spark.weft.heap.size", "8g");
    assertThat(budget(1, 5000).headroom()).isEqualTo((5000 - 3072 - 384) * MIB);
    assertThat(budget(1, 3000).headroom()).isZero();
  }

  private void addProcess(int pid, long residentMib, String... command) throws IOException {
    Path folder = Files.createDirectories(root.resolve("proc/" + pid));
    Files.writeString(folder.resolve("comm"), "java\n");
    Files.writeString(folder.resolve("cmdline"), String.join("\0", command));
    Files.writeString(folder.resolve("status"), "RssAnon: " + (residentMib << 10) + " kB\n");
  }

  @Test
  void headroomLeavesSparksOtherProcessesWhatTheyWerePromised() throws IOException {
    conf.set("spark.weft.heap.size", "30g");
    addProcess(
        7,
        1000,
        "java",
        "-Xmx1g",
        "-Xmx2048M",
        "org.apache.spark.executor.CoarseGrainedExecutorBackend");
    addProcess(8, 100, "java", "-Xmx3g", "org.apache.spark.deploy.SparkSubmit", "-Xmx9g");
    addProcess(9, 100, "java", "-Xmx64g", "org.example.Editor");

    long others = (2048 + 384 - 1000) + (3072 + 384 - 100);
    assertThat(budget(1, 20_000).headroom()).isEqualTo((20_000 - 3072 - 384 - others) * MIB);
  }

  @Test
  void byDefaultAllHeapsTogetherLeaveAsMuchAsTheyTake() throws IOException {
    sharedMib = 6000;
    assertThat(budget(1, 3456 + 8000).headroom()).isEqualTo(1000 * MIB);
    sharedMib = 7000;
    assertThat(budget(1, 3456 + 7000).headroom()).isZero();
  }

  @Test
  void memoryIsWantedBackOnlyWellAfterTheHeadroomHasEnded() throws IOException {
    sharedMib = 8000 - 3456;
    assertThat(budget(1, 7000).headroom()).isZero();
    assertThat(budget(1, 7000).shortfall()).isZero();
    assertThat(budget(1, 5000).shortfall()).isEqualTo(1000 * MIB);
  }

  @Test
  void localFoldersOnATmpfsKeepRoomForWhatTheHeapWouldSpill() throws IOException {
    conf.set("spark.weft.heap.size", "4g");
    long onDisk = budget(1, 20_000).headroom();

    tmpfsMib = 500;
    assertThat(budget(1, 20_000).headroom()).isCloseTo(onDisk - 500 * MIB, within(100 * MIB));
    tmpfsMib = 16_000;
    assertThat(budget(1, 20_000).headroom()).isCloseTo(onDisk - 2048 * MIB, within(100 * MIB));
  }

  @Test
  void aDriverAndItsExecutorsFitOneHost() throws IOException {
    conf.setMaster("spark://localhost:7077");
    long executors = 2 * budget(0.5, 0).limit();
    long driver =
        new HeapBudget(
                new WeftConf(conf),
                new HeapBudget.Jvm(true, 3072 * MIB, 1, () -> 0),
                new SystemMemory(root))
            .limit();

    assertThat(driver).isPositive();
    assertThat(driver + executors + 3 * 3456 * MIB).isLessThan(32_768 * MIB);
  }
}

package io.weft.spark.conf;

import static org.assertj.core.api.Assertions.assertThat;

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

  private HeapBudget budget(double hostShare, long availableMib) throws IOException {
    Files.writeString(
        Files.createDirectories(root.resolve("proc")).resolve("meminfo"),
        "MemTotal: %d kB\nMemAvailable: %d kB\n".formatted(32 << 20, availableMib << 10));
    return new HeapBudget(
        new WeftConf(conf),
        new HeapBudget.Jvm(false, 3072 * MIB, hostShare),
        new SystemMemory(root));
  }

  @Test
  void theDefaultIsHalfOfWhatTheHostsShareLeaves() throws IOException {
    conf.set("spark.memory.offHeap.enabled", "true")
        .set("spark.memory.offHeap.size", "1g")
        .set("spark.executor.pyspark.memory", "512");
    assertThat(budget(0.25, 0).limit()).isEqualTo((8192 - 3072 - 1024 - 512 - 384) / 2 * MIB);
    assertThat(budget(0.1, 0).limit()).isZero();
  }

  @Test
  void aContainersRequestBoundsEvenAnExplicitSize() throws IOException {
    conf.setMaster("yarn").set("spark.executor.memory", "3g");
    assertThat(budget(1, 0).limit()).isZero();
    conf.set("spark.executor.memoryOverhead", "1408");
    assertThat(budget(1, 0).limit()).isEqualTo(512 * MIB);
    conf.set("spark.weft.heap.size", "8g");
    assertThat(budget(1, 0).limit()).isEqualTo(1024 * MIB);
  }

  @Test
  void headroomLeavesTheJvmWhatItHasNotTouchedYet() throws IOException {
    assertThat(budget(1, 5000).headroom()).isEqualTo((5000 - 3072 - 384) * MIB);
    assertThat(budget(1, 3000).headroom()).isZero();
  }
}

package io.weft.fabric.heap;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SystemMemoryTest {
  @TempDir Path root;

  private void write(String file, String text) throws IOException {
    Files.createDirectories(root.resolve(file).getParent());
    Files.writeString(root.resolve(file), text);
  }

  @BeforeEach
  void describeTheHost() throws IOException {
    write("proc/meminfo", "MemTotal:   1000 kB\nMemFree: 1 kB\nMemAvailable:   800 kB\n");
  }

  @Test
  void withoutACgroupTheHostCounts() {
    assertThat(new SystemMemory(root).total()).isEqualTo(1000 << 10);
    assertThat(new SystemMemory(root).available()).isEqualTo(800 << 10);
  }

  @Test
  void aVersionTwoLimitCountsOnAnyAncestor() throws IOException {
    write("proc/self/cgroup", "0::/pod/container\n");
    write("sys/fs/cgroup/pod/container/memory.max", "max\n");
    write("sys/fs/cgroup/pod/memory.max", "5000\n");
    write("sys/fs/cgroup/pod/memory.current", "4000\n");
    write("sys/fs/cgroup/pod/memory.stat", "shmem 700\ninactive_file 200\nactive_file 100\n");
    assertThat(new SystemMemory(root).total()).isEqualTo(5000);
    assertThat(new SystemMemory(root).available()).isEqualTo(1300);

    write("sys/fs/cgroup/pod/memory.high", "4500\n");
    assertThat(new SystemMemory(root).total()).isEqualTo(4500);
    assertThat(new SystemMemory(root).available()).isEqualTo(800);
  }

  @Test
  void aVersionOneLimitCountsWhereOnlyTheMountsRootIsVisible() throws IOException {
    write("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "6000\n");
    write("sys/fs/cgroup/memory/memory.usage_in_bytes", "5500\n");
    write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
    assertThat(new SystemMemory(root).total()).isEqualTo(6000);
    assertThat(new SystemMemory(root).available()).isEqualTo(1000);
  }

  @Test
  void withoutProcNothingIsKnown() {
    assertThat(new SystemMemory(root.resolve("none")).total()).isEqualTo(SystemMemory.UNLIMITED);
  }
}

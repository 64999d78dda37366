package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.testing.Footprint;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.QuickJvms;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** One long application with a small heap. The property {@code weft.soak.jobs} says how long. */
@Tag("long")
class SoakIT {
  private static final int THREADS = 4;

  /** The most that an executor has. */
  private record Holdings(long jvmMegabytes, long regions, long mappings, long descriptors)
      implements Serializable {
    static Holdings ofThisProcess() throws IOException {
      System.gc();
      long pid = ProcessHandle.current().pid();
      return new Holdings(
          (Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory()) >> 20,
          Footprint.regionMappings(pid),
          Files.readAllLines(Path.of("/proc/self/maps")).size(),
          Footprint.descriptors(pid));
    }

    Holdings max(Holdings other) {
      return new Holdings(
          Math.max(jvmMegabytes, other.jvmMegabytes),
          Math.max(regions, other.regions),
          Math.max(mappings, other.mappings),
          Math.max(descriptors, other.descriptors));
    }
  }

  @Test
  void whatTheExecutorsHoldStaysFlat() throws Exception {
    int jobs = Integer.getInteger("weft.soak.jobs", 160);
    try (Cluster cluster = Cluster.weft("spark.weft.heap.size=16m", QuickJvms.NOT_FOR_EXECUTORS)) {
      Set<Long> executors = cluster.executorPids();
      Holdings first = runAndSettle(cluster, jobs / 4);
      for (int quarter = 1; quarter < 4; quarter++) {
        Holdings now = runAndSettle(cluster, jobs / 4);
        assertThat(now.jvmMegabytes()).isLessThan(first.jvmMegabytes() + 24);
        assertThat(now.regions()).isLessThan(first.regions() + 8);
        assertThat(now.mappings()).isLessThan(first.mappings() + 100);
        assertThat(now.descriptors()).isLessThan(first.descriptors() + 16);
      }
      assertThat(cluster.executorPids()).isEqualTo(executors);
      assertThat(cluster.report().readBytes().get("shm")).isPositive();
      assertThat(cluster.report().shuffle().stockBytes()).isZero();
    }
  }

  private static Holdings runAndSettle(Cluster cluster, int jobs) throws Exception {
    ExecutorService users = Executors.newFixedThreadPool(THREADS);
    long start = System.nanoTime();
    try {
      for (Future<?> job :
          IntStream.range(0, jobs)
              .mapToObj(
                  number ->
                      users.submit(
                          () ->
                              MixedJobs.values()[number % MixedJobs.values().length].check(
                                  cluster, 1 + number % 3)))
              .toList()) {
        job.get(5, TimeUnit.MINUTES);
      }
    } finally {
      users.shutdownNow();
    }
    long millis = (System.nanoTime() - start) / 1_000_000 / jobs;
    await()
        .atMost(Duration.ofMinutes(2))
        .until(
            () -> {
              System.gc();
              return cluster.heapBytesInUse()
                  + WeftRuntime.require().fabric().heap().usedBytes()
                  + cluster.leases();
            },
            left -> left == 0);
    Holdings most =
        cluster.onEachExecutor(Holdings::ofThisProcess).stream()
            .reduce(Holdings::max)
            .orElseThrow();
    System.out.printf("Soak: %d jobs, %d ms each, %s%n", jobs, millis, most);
    return most;
  }
}

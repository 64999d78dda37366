package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.HotSpotDiagnosticMXBean;
import io.weft.spark.report.Report;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.QuickJvms;
import java.lang.management.ManagementFactory;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Every default feature at once, with HotSpot's C2 compiler and three tasks to an executor. */
@Timeout(300)
class DefaultFeaturesIT {
  @Test
  void jobsThatShareExecutorsGiveTheirAnswers() {
    try (Cluster cluster =
        Cluster.weft(
            "spark.master=local-cluster[2,3,1024]",
            "spark.task.maxFailures=1",
            QuickJvms.NOT_FOR_EXECUTORS)) {
      assertThat(cluster.inBarrierStage(6, DefaultFeaturesIT::highestCompiler)).containsOnly("4");
      for (int round = 0; round < 2; round++) {
        Stream.of(MixedJobs.values())
            .map(
                job ->
                    CompletableFuture.runAsync(
                        () -> job.check(cluster, 40), work -> new Thread(work).start()))
            .toList()
            .forEach(CompletableFuture::join);
      }

      Report report = cluster.report();
      assertThat(report.readBytes().get("shm")).isPositive();
      assertThat(report.shuffle().arrowBytes()).isPositive();
      assertThat(report.shuffle().stockBytes()).isZero();
      assertThat(report.broadcast().joinsProbedInPlace()).isPositive();
      assertThat(report.joins().converted()).isPositive();
    }
  }

  private static String highestCompiler() {
    return ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class)
        .getVMOption("TieredStopAtLevel")
        .getValue();
  }
}

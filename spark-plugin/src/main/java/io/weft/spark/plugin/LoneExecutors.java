package io.weft.spark.plugin;

import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.spark.report.Fallback;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;

/** Says so, once, if a job shuffles between executors of which no two are on one host. */
final class LoneExecutors extends SparkListener {
  private final LocalDirectory directory;
  private final Consumer<Fallback> fallbacks;
  private boolean settled;

  LoneExecutors(LocalDirectory directory, Consumer<Fallback> fallbacks) {
    this.directory = directory;
    this.fallbacks = fallbacks;
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    TaskMetrics metrics = event.stageInfo().taskMetrics();
    if (settled || metrics == null || metrics.shuffleReadMetrics().remoteBytesRead() == 0) {
      return;
    }
    List<String> hosts =
        directory.members().stream()
            .filter(member -> !WeftRuntime.isDriver(member.rank().name()))
            .flatMap(member -> Stream.ofNullable(member.contacts().get(ShmTransport.NAME)))
            .map(ShmTransport::hostOf)
            .toList();
    settled = hosts.size() > 1;
    if (settled && Set.copyOf(hosts).size() == hosts.size()) {
      fallbacks.accept(
          new Fallback(
              "all reads between executors",
              "each of the " + hosts.size() + " is alone on its host, so none shares memory",
              "use fewer, larger hosts"));
    }
  }
}

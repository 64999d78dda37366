package io.weft.spark.testing;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeoutException;
import java.util.function.ToLongFunction;
import org.apache.spark.FetchFailed;
import org.apache.spark.SparkContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/** What Spark reports of the tasks that end while this is open. */
public final class TaskLog extends SparkListener implements AutoCloseable {
  private final SparkContext context;
  private final List<SparkListenerTaskEnd> ends = new CopyOnWriteArrayList<>();

  public TaskLog(Cluster cluster) {
    context = cluster.spark.sparkContext();
    drain();
    context.addSparkListener(this);
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd end) {
    ends.add(end);
  }

  public long sum(ToLongFunction<TaskMetrics> metric) {
    drain();
    return ends.stream()
        .filter(end -> end.taskInfo().successful())
        .map(SparkListenerTaskEnd::taskMetrics)
        .mapToLong(metric)
        .sum();
  }

  public List<String> localities() {
    drain();
    return ends.stream().map(end -> end.taskInfo().taskLocality().toString()).toList();
  }

  public long speculativeTasks() {
    drain();
    return ends.stream().filter(end -> end.taskInfo().speculative()).count();
  }

  public List<String> fetchFailures() {
    drain();
    return ends.stream()
        .map(SparkListenerTaskEnd::reason)
        .filter(FetchFailed.class::isInstance)
        .map(reason -> ((FetchFailed) reason).message())
        .toList();
  }

  @Override
  public void close() {
    context.removeSparkListener(this);
  }

  private void drain() {
    try {
      context.listenerBus().waitUntilEmpty();
    } catch (TimeoutException e) {
      throw new AssertionError(e);
    }
  }
}

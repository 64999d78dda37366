package io.weft.benchmarks.job;

import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.SparkContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/** Sums the CPU time of an application's tasks. */
final class TaskCpu extends SparkListener {
  private final SparkContext spark;
  private final AtomicLong nanos = new AtomicLong();

  private TaskCpu(SparkContext spark) {
    this.spark = spark;
  }

  static TaskCpu of(SparkContext spark) {
    TaskCpu cpu = new TaskCpu(spark);
    spark.addSparkListener(cpu);
    return cpu;
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    TaskMetrics metrics = event.taskMetrics();
    if (metrics != null) {
      nanos.addAndGet(metrics.executorDeserializeCpuTime() + metrics.executorCpuTime());
    }
  }

  /** The seconds since the last call. */
  double take() throws TimeoutException {
    spark.listenerBus().waitUntilEmpty();
    return nanos.getAndSet(0) / 1e9;
  }
}

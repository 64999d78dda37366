package io.weft.benchmarks.job;

import java.io.Serializable;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.runtime.AbstractFunction1;

/** The executor processes' CPU time. The tasks' own would miss native threads and serving. */
final class ExecutorCpu {
  private ExecutorCpu() {}

  /** Since they started. It takes a task on each of their two cores. */
  static double seconds(SparkContext spark) {
    // By this name, fit_estimate.py tells the job from the workload's.
    spark.setJobDescription("executors' CPU time");
    try {
      return nanos(spark) / 1e9;
    } finally {
      spark.setJobDescription(null);
    }
  }

  private static long nanos(SparkContext spark) {
    var times =
        JavaSparkContext.fromSparkContext(spark)
            .parallelize(List.of(0, 1), 2)
            .map(
                task ->
                    new Tuple2<>(
                        SparkEnv.get().executorId(),
                        ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos()));
    return times
        .rdd()
        .barrier()
        .mapPartitions(new PassThrough<>(), false, times.classTag())
        .toJavaRDD()
        .collect()
        .stream()
        .collect(Collectors.toMap(Tuple2::_1, Tuple2::_2, Math::max))
        .values()
        .stream()
        .mapToLong(Long::longValue)
        .sum();
  }

  private static final class PassThrough<T> extends AbstractFunction1<Iterator<T>, Iterator<T>>
      implements Serializable {
    private static final long serialVersionUID = 1L;

    @Override
    public Iterator<T> apply(Iterator<T> records) {
      return records;
    }
  }
}

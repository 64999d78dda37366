package io.weft.benchmarks.job;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** Times workloads. Arguments: a file with the {@link Plan}, and one for the {@link Outcome}s. */
public final class WorkloadRunner {
  private static final Duration EXECUTOR_WAIT = Duration.ofMinutes(2);
  private static final Duration CLEANER_WAIT = Duration.ofMillis(500);

  private WorkloadRunner() {}

  public static void main(String[] args)
      throws IOException, InterruptedException, TimeoutException {
    ObjectMapper json = new ObjectMapper();
    Plan plan = json.readValue(new File(args[0]), Plan.class);
    List<Outcome> outcomes = new ArrayList<>();
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      if (plan.workloads().stream().anyMatch(Workloads::needsTables)) {
        TpchData.createViews(spark, Path.of(plan.tables()));
      }
      awaitBothExecutors(spark);
      Workloads workloads = new Workloads(spark, plan.scale());
      for (String name : plan.workloads()) {
        outcomes.add(measure(name, workloads.create(name, plan.withoutShuffle()), plan));
      }
    }
    json.writeValue(new File(args[1]), outcomes);
  }

  private static Outcome measure(String name, Workload workload, Plan plan)
      throws InterruptedException {
    List<Double> seconds = new ArrayList<>();
    Set<String> answers = new HashSet<>();
    for (int run = 0; run < plan.runs(); run++) {
      // Lets Spark remove the last run's shuffles, whoever holds them.
      System.gc();
      Thread.sleep(CLEANER_WAIT.toMillis());
      long start = System.nanoTime();
      workload.run().ifPresent(answers::add);
      seconds.add((System.nanoTime() - start) / 1e9);
    }
    if (plan.check() && answers.isEmpty()) {
      answers.add(workload.check());
    }
    Progress.show(
        name
            + seconds.stream()
                .map(s -> String.format(Locale.ROOT, " %.2f s", s))
                .collect(Collectors.joining(",")));
    return new Outcome(name, seconds, answers);
  }

  private static void awaitBothExecutors(SparkSession spark)
      throws InterruptedException, TimeoutException {
    long deadline = System.nanoTime() + EXECUTOR_WAIT.toNanos();
    // The driver is listed too.
    while (spark.sparkContext().statusTracker().getExecutorInfos().length < 3) {
      if (System.nanoTime() - deadline > 0) {
        throw new TimeoutException("two executors did not start within " + EXECUTOR_WAIT);
      }
      Thread.sleep(50);
    }
    // An executor registers before its plugins have started; it takes a task only afterwards.
    JavaSparkContext.fromSparkContext(spark.sparkContext())
        .parallelize(List.of(0, 1), 2)
        .rdd()
        .barrier()
        .mapPartitions(
            new PassThrough(), false, scala.reflect.ClassTag$.MODULE$.apply(Integer.class))
        .count();
  }

  private static final class PassThrough
      extends scala.runtime.AbstractFunction1<
          scala.collection.Iterator<Integer>, scala.collection.Iterator<Integer>>
      implements Serializable {
    private static final long serialVersionUID = 1L;

    @Override
    public scala.collection.Iterator<Integer> apply(scala.collection.Iterator<Integer> records) {
      return records;
    }
  }
}

package io.weft.benchmarks.job;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** Times workloads. Arguments: a file with the {@link Plan}, and one for the {@link Outcome}s. */
public final class WorkloadRunner {
  private static final Duration EXECUTOR_WAIT = Duration.ofMinutes(2);
  private static final Duration CLEANER_WAIT = Duration.ofMillis(300);

  private WorkloadRunner() {}

  public static void main(String[] args)
      throws IOException, InterruptedException, TimeoutException {
    ObjectMapper json = new ObjectMapper();
    Plan plan = json.readValue(new File(args[0]), Plan.class);
    List<Outcome> outcomes = new ArrayList<>();
    long start = System.nanoTime();
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      awaitBothCores(spark);
      double startUp = (System.nanoTime() - start) / 1e9;
      if (plan.workloads().stream().anyMatch(Workloads::needsTables)) {
        TpchData.createViews(spark, Path.of(plan.tables()));
      }
      Workloads workloads = new Workloads(spark, plan.scale());
      for (String name : plan.workloads()) {
        outcomes.add(measure(name, workloads.create(name, plan.withoutShuffle()), plan, startUp));
      }
    }
    json.writeValue(new File(args[1]), outcomes);
  }

  private static Outcome measure(String name, Workload workload, Plan plan, double startUp)
      throws IOException, InterruptedException {
    Set<String> answers = new HashSet<>();
    long sentBefore = sentBytes(plan);
    double cold = time(workload, answers);
    long sent = sentBytes(plan) - sentBefore;
    // By time, not by count: the JIT compiler needs so many seconds, however fast the contender is.
    double spent = cold;
    while (spent < plan.warmUpSeconds()) {
      spent += time(workload, answers);
    }
    List<Double> warm = new ArrayList<>();
    for (int run = 0; run < plan.warmRuns(); run++) {
      warm.add(time(workload, answers));
    }
    if (plan.check() && answers.isEmpty()) {
      answers.add(workload.check());
    }
    StringBuilder line =
        new StringBuilder(String.format(Locale.ROOT, "%s: cold %.2f s", name, cold));
    warm.forEach(seconds -> line.append(String.format(Locale.ROOT, ", warm %.2f s", seconds)));
    Progress.show(line.toString());
    return new Outcome(name, startUp, cold, warm, sent, answers);
  }

  private static long sentBytes(Plan plan) throws IOException {
    long sum = 0;
    for (String file : plan.sentBytesFiles()) {
      sum += Long.parseLong(Files.readString(Path.of(file)).strip());
    }
    return sum;
  }

  private static double time(Workload workload, Set<String> answers) throws InterruptedException {
    // Lets Spark remove the last run's shuffles, whoever holds them.
    System.gc();
    Thread.sleep(CLEANER_WAIT.toMillis());
    long start = System.nanoTime();
    workload.run().ifPresent(answers::add);
    return (System.nanoTime() - start) / 1e9;
  }

  private static void awaitBothCores(SparkSession spark)
      throws InterruptedException, TimeoutException {
    long deadline = System.nanoTime() + EXECUTOR_WAIT.toNanos();
    SparkContext context = spark.sparkContext();
    while (context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile())
        < 2) {
      if (System.nanoTime() - deadline > 0) {
        throw new TimeoutException(
            "executors with two cores in all did not start within " + EXECUTOR_WAIT);
      }
      Thread.sleep(50);
    }
    // An executor registers before its plugins have started; it takes a task only afterwards.
    JavaSparkContext.fromSparkContext(context)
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

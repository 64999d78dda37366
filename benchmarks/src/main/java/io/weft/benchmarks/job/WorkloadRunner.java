package io.weft.benchmarks.job;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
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
import org.apache.spark.sql.SparkSession;

/** Times a workload. Arguments: a file with the {@link Plan}, and one for the {@link Outcome}. */
public final class WorkloadRunner {
  private static final Duration EXECUTOR_WAIT = Duration.ofMinutes(2);
  private static final Duration CLEANER_WAIT = Duration.ofMillis(300);

  private WorkloadRunner() {}

  public static void main(String[] args)
      throws IOException, InterruptedException, TimeoutException {
    ObjectMapper json = new ObjectMapper();
    Plan plan = json.readValue(new File(args[0]), Plan.class);

    long start = System.nanoTime();
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      awaitBothCores(spark);
      double startUp = (System.nanoTime() - start) / 1e9;
      Workloads.dataSet(plan.workload())
          .ifPresent(data -> data.createViews(spark, Path.of(plan.tables())));
      Workload workload =
          new Workloads(spark, plan.scale()).create(plan.workload(), plan.withoutShuffle());
      json.writeValue(new File(args[1]), measure(workload, spark.sparkContext(), plan, startUp));
    }
  }

  private static Outcome measure(Workload workload, SparkContext spark, Plan plan, double startUp)
      throws IOException, InterruptedException {
    Set<String> answers = new HashSet<>();
    long sentBefore = sentBytes(plan);
    Run cold = time(workload, spark, answers);
    long sent = sentBytes(plan) - sentBefore;
    // By time, not by count: the JIT compiler needs so many seconds, however fast the contender is.
    double spent = cold.seconds();
    while (spent < plan.warmUpSeconds()) {
      spent += time(workload, spark, answers).seconds();
    }
    DiskReads before = DiskReads.soFar(plan.diskStatistics());
    List<Run> warm = new ArrayList<>();
    for (int run = 0; run < plan.warmRuns(); run++) {
      warm.add(time(workload, spark, answers));
    }
    DiskReads disk = DiskReads.soFar(plan.diskStatistics()).perRunSince(before, warm.size());
    if (plan.check() && answers.isEmpty()) {
      answers.add(workload.check());
    }
    StringBuilder line = new StringBuilder(plan.workload() + ": cold " + describe(cold));
    warm.forEach(run -> line.append(", warm ").append(describe(run)));
    Progress.show(line.toString());
    return new Outcome(plan.workload(), startUp, cold, warm, sent, disk, answers);
  }

  private static String describe(Run run) {
    return String.format(Locale.ROOT, "%.2f s (CPU %.2f)", run.seconds(), run.cpuSeconds());
  }

  private static long sentBytes(Plan plan) throws IOException {
    long sum = 0;
    for (String file : plan.sentBytesFiles()) {
      sum += Long.parseLong(Files.readString(Path.of(file)).strip());
    }
    return sum;
  }

  static Run time(Workload workload, SparkContext spark, Set<String> answers)
      throws InterruptedException {
    // Lets Spark remove the last run's shuffles, whoever holds them. Spark's listeners keep a
    // write's plan reachable for a moment, so one collection can be too early.
    for (int round = 0; round < 2; round++) {
      System.gc();
      Thread.sleep(CLEANER_WAIT.toMillis());
    }
    double cpuBefore = ExecutorCpu.seconds(spark);
    long start = System.nanoTime();
    workload.run().ifPresent(answers::add);
    double seconds = (System.nanoTime() - start) / 1e9;
    return new Run(seconds, ExecutorCpu.seconds(spark) - cpuBefore, workload.partSeconds());
  }

  static void awaitBothCores(SparkSession spark) throws InterruptedException, TimeoutException {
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
    ExecutorCpu.seconds(context);
  }
}

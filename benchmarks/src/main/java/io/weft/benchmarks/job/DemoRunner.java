package io.weft.benchmarks.job;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.TimeoutException;
import org.apache.spark.sql.SparkSession;

/**
 * Runs a whole job and an exchange with Weft off and on in turn, in one application. Arguments: the
 * scale factor, the folder of the TPC-H tables, and a file for the {@link Outcomes}.
 */
public final class DemoRunner {
  private static final List<String> WORKLOADS = List.of("window", "narrow-200");
  private static final int LEAST_ROUNDS = 3;

  /** Further rounds start until then. */
  private static final Duration ROUNDS_TIME = Duration.ofSeconds(55);

  /** What each workload gave with Weft off, and on. */
  public record Outcomes(List<Outcome> off, List<Outcome> on) {}

  private record Trial(
      String name, Workload workload, boolean isOn, List<Run> runs, Set<String> answers) {
    Outcome outcome() {
      return new Outcome(
          name, 0, runs.get(0), runs.subList(1, runs.size()), 0, DiskReads.NONE, answers);
    }
  }

  private DemoRunner() {}

  public static void main(String[] args)
      throws IOException, InterruptedException, TimeoutException {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      WorkloadRunner.awaitBothCores(spark);
      DataSet.TPCH.createViews(spark, Path.of(args[1]));
      Workloads workloads = new Workloads(spark, Double.parseDouble(args[0]));
      List<Trial> trials = new ArrayList<>();
      for (String name : WORKLOADS) {
        for (boolean isOn : List.of(false, true)) {
          trials.add(
              new Trial(
                  name,
                  workloads.create(name, /* withoutShuffle= */ false),
                  isOn,
                  new ArrayList<>(),
                  new HashSet<>()));
        }
      }
      long end = System.nanoTime() + ROUNDS_TIME.toNanos();
      for (int round = 0; round <= LEAST_ROUNDS || System.nanoTime() - end < 0; round++) {
        // Neither always comes first.
        Collections.swap(trials, 0, 1);
        Collections.swap(trials, 2, 3);
        for (Trial trial : trials) {
          spark.conf().set("spark.weft.enabled", trial.isOn());
          Run run = WorkloadRunner.time(trial.workload(), spark.sparkContext(), trial.answers());
          trial.runs().add(run);
          Progress.show(
              String.format(
                  Locale.ROOT,
                  "%-8s %-11s Weft %-3s %6.2f s",
                  round == 0 ? "warm-up" : "round " + round,
                  trial.name(),
                  trial.isOn() ? "on" : "off",
                  run.seconds()));
        }
      }
      for (Trial trial : trials) {
        if (trial.answers().isEmpty()) {
          spark.conf().set("spark.weft.enabled", trial.isOn());
          Progress.show(
              "checking " + trial.name() + "'s answer with Weft " + (trial.isOn() ? "on" : "off"));
          trial.answers().add(trial.workload().check());
        }
      }
      new ObjectMapper()
          .writeValue(
              new File(args[2]), new Outcomes(outcomes(trials, false), outcomes(trials, true)));
    }
  }

  private static List<Outcome> outcomes(List<Trial> trials, boolean isOn) {
    return trials.stream().filter(trial -> trial.isOn() == isOn).map(Trial::outcome).toList();
  }
}

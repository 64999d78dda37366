package io.weft.benchmarks;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.benchmarks.job.Plan;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "demo",
    description = "Runs shuffle-heavy queries on two executors with Weft off and on.")
final class DemoCommand implements Callable<Integer> {
  private static final List<String> WORKLOADS = List.of("wide-200", "merge-join", "narrow-200");

  @Option(names = "--scale", description = "The TPC-H scale factor.")
  private double scale = 0.3;

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (!(scale > 0)) {
      throw new BenchmarkException("--scale must be positive");
    }
    Launcher launcher = new Launcher();
    Consumer<String> progress = step -> System.out.println("      " + step);
    System.out.println("[1/3] TPC-H at scale " + scale + " as Parquet");
    Plan plan =
        new Plan(
            WORKLOADS,
            scale,
            launcher.tables(scale, progress).toString(),
            10,
            2,
            true,
            false,
            List.of());
    System.out.println("[2/3] Weft off, on two executor processes");
    Launcher.Result off = launcher.run(Contender.DEFAULT, plan, Map.of(), progress);
    System.out.println("[3/3] Weft on");
    Launcher.Result on =
        launcher.run(Contender.WEFT, plan, Map.of("spark.weft.strict", "true"), progress);

    Scoreboard scores = new Scoreboard();
    off.outcomes().forEach(outcome -> scores.add(Contender.DEFAULT, outcome));
    on.outcomes().forEach(outcome -> scores.add(Contender.WEFT, outcome));
    scores.requireAgreement();
    System.out.println(scores.tables(List.of(Contender.DEFAULT, Contender.WEFT)));
    JsonNode report = on.report();
    System.out.printf(
        Locale.ROOT,
        "The answers agree. Weft put %s in its heaps and %s in files; %s was read from shared memory and %s over sockets.%n",
        mebibytes(report, "/shuffle/heapBytes"),
        mebibytes(report, "/shuffle/diskBytes", "/shuffle/spilledBytes"),
        mebibytes(report, "/readBytes/shm"),
        mebibytes(report, "/readBytes/spark"));
    return 0;
  }

  private static String mebibytes(JsonNode report, String... paths) {
    return String.format(
        Locale.ROOT,
        "%,d MiB",
        Arrays.stream(paths).mapToLong(path -> report.at(path).asLong()).sum() >> 20);
  }
}

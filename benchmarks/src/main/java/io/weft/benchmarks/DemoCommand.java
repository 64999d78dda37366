package io.weft.benchmarks;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.benchmarks.job.DataSet;
import io.weft.benchmarks.job.DemoRunner;
import io.weft.benchmarks.job.DemoRunner.Outcomes;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "demo",
    description =
        "Runs a whole job and an exchange on two executors, with Weft off and on in turn.")
final class DemoCommand implements Callable<Integer> {
  @Option(names = "--scale", description = "The TPC-H scale factor.")
  private double scale = 0.5;

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (!(scale > 0)) {
      throw new BenchmarkException("--scale must be positive");
    }
    Launcher launcher = new Launcher();
    Consumer<String> progress = step -> System.out.println("      " + step);
    System.out.println("[1/2] TPC-H at scale " + scale + " as Parquet");
    Path tables = launcher.tables(DataSet.TPCH, scale, progress);
    System.out.println(
        "[2/2] A deduplication by window, and a repartitioning of pairs of longs, on two executor processes");
    progress.accept(
        "The warm-up does not count, and its first run also pays for starting the JVMs.");
    Path file = launcher.workFolder().resolve("demo-report.json");
    Outcomes outcomes =
        Launcher.JSON.readValue(
            launcher.resultOf(
                DemoRunner.class,
                List.of(scale, tables),
                Contender.WEFT,
                Map.of("spark.weft.strict", "true", "spark.weft.report.path", file.toString()),
                progress),
            Outcomes.class);
    Scoreboard scores = new Scoreboard();
    outcomes.off().forEach(outcome -> scores.add(Contender.DEFAULT, outcome));
    outcomes.on().forEach(outcome -> scores.add(Contender.WEFT, outcome));
    scores.requireAgreement();
    System.out.println(
        scores.tables(
            List.of(Contender.DEFAULT, Contender.WEFT),
            EnumSet.of(Scoreboard.Phase.WARM, Scoreboard.Phase.WARM_CPU)));
    JsonNode report = Launcher.JSON.readTree(file.toFile());
    System.out.printf(
        Locale.ROOT,
        "Both jobs gave the same answers with Weft off and on. Weft kept %s in shared memory, and wrote %s to files.%n",
        mebibytes(report, "/shuffle/heapBytes"),
        mebibytes(report, "/shuffle/diskBytes", "/shuffle/spilledBytes"));
    for (JsonNode fallback : report.path("fallbacks")) {
      System.out.printf(
          "Weft took a slower path for %s: %s. To change that, %s.%n",
          fallback.path("what").asText(),
          fallback.path("reason").asText(),
          fallback.path("remedy").asText());
    }
    return 0;
  }

  private static String mebibytes(JsonNode report, String... paths) {
    return String.format(
        Locale.ROOT,
        "%,d MiB",
        Arrays.stream(paths).mapToLong(path -> report.at(path).asLong()).sum() >> 20);
  }
}

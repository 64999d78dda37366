package io.weft.benchmarks;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.benchmarks.job.DataSet;
import io.weft.benchmarks.job.Plan;
import io.weft.benchmarks.job.Workloads;
import io.weft.testbed.Standalone;
import io.weft.testbed.Yarn;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.Spec;

@Command(
    name = "bench",
    description =
        "Times workloads under each contender, interleaved, and checks that the answers agree.")
final class BenchCommand implements Callable<Integer> {
  private static final String NAMES =
      Workloads.NAMES
          + ", "
          + ApiScores.WORKLOAD
          + ", "
          + MemoryScores.WORKLOAD
          + ", "
          + PythonTrials.WORKLOAD
          + ", "
          + RemoteGet.WORKLOAD;

  /** These bring their own baselines, whatever the contenders. */
  private static final Set<String> SELF_CONTAINED =
      Set.of(ApiScores.WORKLOAD, MemoryScores.WORKLOAD, PythonTrials.WORKLOAD, RemoteGet.WORKLOAD);

  @Spec private @Nullable CommandSpec command;

  @Option(
      names = "--workloads",
      split = ",",
      paramLabel = "NAME",
      description = "From " + NAMES + ".")
  private List<String> workloads =
      List.of(
          "narrow-200",
          "narrow-2000",
          "wide-200",
          "merge-join",
          "rdd-pairs",
          "tpch",
          "broadcast-256M",
          "broadcast-join",
          "probe-dense",
          "probe-sparse",
          "probe-text",
          "tiny",
          ApiScores.WORKLOAD,
          MemoryScores.WORKLOAD,
          PythonTrials.WORKLOAD);

  @Option(
      names = "--contenders",
      split = ",",
      paramLabel = "NAME",
      description = "From ${COMPLETION-CANDIDATES}.")
  private List<Contender> contenders =
      List.of(Contender.FLOOR, Contender.DEFAULT, Contender.TUNED, Contender.COMET, Contender.WEFT);

  @Option(
      names = "--two-hosts",
      description =
          "Puts each executor on a host of its own, in namespaces, which needs root. The defaults are then narrow-200, wide-200 and ucx-get, with default, weft and ucx.")
  private boolean twoHosts;

  @Option(
      names = "--yarn",
      description =
          "Runs on Hadoop's YARN on this host, with its memory checks on. SPARK_HOME must have Spark's YARN module, as PySpark does. The defaults are then narrow-200 and wide-200, with default and weft.")
  private boolean onYarn;

  @Option(
      names = "--setting",
      paramLabel = "NAME",
      description =
          "Stands for a production cluster, with no memory for Weft: ${COMPLETION-CANDIDATES}. The defaults are then narrow-200 and wide-200, with default and weft. For cloud-disk, which needs root, they are wide-200 and wide-1000 at scale 3.")
  private Production.@Nullable Setting setting;

  @Option(
      names = "--whole-jobs",
      description =
          "The defaults are then tpch, tpch-joins, tpcds-joins, join-sink, sort, window and pagerank at scale 3, with default, comet and weft.")
  private boolean wholeJobs;

  @Option(names = "--scale", description = "Multiplies the size of every workload.")
  private double scale = 1;

  @Option(names = "--rounds", description = "Fresh applications for each workload and contender.")
  private int rounds = 3;

  @Option(
      names = "--warm-up",
      paramLabel = "SECONDS",
      description =
          "How long a workload repeats, its cold run included, before runs count as warm.")
  private int warmUpSeconds = 30;

  @Option(names = "--warm-runs", description = "Warm runs in each application.")
  private int warmRuns = 2;

  @Option(
      names = "--conf",
      paramLabel = "KEY=VALUE",
      description = "A Spark setting for every contender.")
  private Map<String, String> conf = new LinkedHashMap<>();

  @Option(
      names = "--output",
      paramLabel = "FILE",
      description = "For the JSON; by default bench.json in benchmarks/target/work.")
  private @Nullable Path output;

  @Option(names = "--chart", paramLabel = "FILE", description = "For an SVG of the warm speed-ups.")
  private @Nullable Path chart;

  @Override
  public Integer call() throws IOException, InterruptedException {
    chooseDefaults();
    checkOptions();
    checkPython();
    Launcher launcher = new Launcher();
    Path file =
        (output != null ? output : launcher.workFolder().resolve("bench.json")).toAbsolutePath();
    Files.createDirectories(requireNonNull(file.getParent()));
    if (chart != null) {
      Files.createDirectories(requireNonNull(chart.toAbsolutePath().getParent()));
    }
    Map<String, String> tables = prepareTables(launcher);
    Scoreboard scores = new Scoreboard();
    ApiScores api = new ApiScores();
    MemoryScores memory = new MemoryScores();
    try (Standalone hosts = twoHosts ? launcher.startHosts(1) : null;
        Yarn yarn = onYarn ? launcher.startYarn() : null;
        Production production = setting != null ? launcher.start(setting) : null) {
      for (int round = 1; round <= rounds; round++) {
        for (String workload : workloads) {
          if (workload.equals(ApiScores.WORKLOAD)) {
            System.out.printf("round %d of %d, %s%n", round, rounds, workload);
            api.add(launcher.runApi(scale, conf));
          } else if (workload.equals(MemoryScores.WORKLOAD)) {
            System.out.printf("round %d of %d, %s%n", round, rounds, workload);
            memory.add(launcher.runMemory("arrow", scale, conf));
            memory.add(launcher.runMemory("join", scale, conf));
          } else if (workload.equals(PythonTrials.WORKLOAD)) {
            System.out.printf("round %d of %d, %s%n", round, rounds, workload);
            PythonTrials.Result result = PythonTrials.run(launcher, scale, conf);
            api.add(result.times());
            memory.add(result.memory());
          } else if (workload.equals(RemoteGet.WORKLOAD)) {
            System.out.printf("round %d of %d, %s%n", round, rounds, workload);
            api.add(List.of(RemoteGet.compare(launcher, requireNonNull(hosts), conf)));
          } else {
            runRound(launcher, round, workload, requireNonNull(tables.get(workload)), scores);
          }
        }
      }
      if (yarn != null && !yarn.kills().isEmpty()) {
        throw new BenchmarkException("YARN killed containers: " + yarn.kills());
      }
    } finally {
      if (!SELF_CONTAINED.containsAll(workloads)) {
        System.out.print(scores.tables(contenders));
      }
      System.out.print(api.table() + memory.table());
      Launcher.JSON
          .writerWithDefaultPrettyPrinter()
          .writeValue(
              file.toFile(),
              Map.of(
                  "scale",
                  scale,
                  "rounds",
                  rounds,
                  "warmUpSeconds",
                  warmUpSeconds,
                  "conf",
                  conf,
                  "results",
                  scores.toJson(),
                  "api",
                  api.toJson(),
                  "memory",
                  memory.toJson()));
      System.out.println("\nWrote " + file);
    }
    scores.requireAgreement();
    System.out.println("All contenders gave the same answers.");
    if (chart != null) {
      Files.writeString(chart, SpeedUpChart.draw(scores.warmSpeedups()));
    }
    return 0;
  }

  /** Each workload's folder of tables, which is empty if it reads none. */
  private Map<String, String> prepareTables(Launcher launcher)
      throws IOException, InterruptedException {
    Map<String, String> tables = new HashMap<>();
    for (String workload : workloads) {
      Optional<DataSet> data =
          Optional.of(workload).filter(Workloads::exists).flatMap(Workloads::dataSet);
      tables.put(
          workload,
          data.isEmpty() ? "" : launcher.tables(data.get(), scale, System.out::println).toString());
    }
    return tables;
  }

  private void runRound(
      Launcher launcher, int round, String workload, String tables, Scoreboard scores)
      throws IOException, InterruptedException {
    // No contender always comes first.
    List<Contender> order = new ArrayList<>(contenders);
    Collections.rotate(order, round - 1);
    for (Contender contender : order) {
      boolean floor = contender == Contender.FLOOR;
      if ((floor && !Workloads.hasFloor(workload))
          || (Workloads.needsWeft(workload) && !contender.isWeft())) {
        continue;
      }
      Plan plan =
          new Plan(
              workload,
              scale,
              tables,
              warmUpSeconds,
              warmRuns,
              round == 1 && !floor,
              floor,
              launcher.sentBytesFiles(),
              launcher.diskStatistics());
      Launcher.Result result =
          launcher.run(
              contender,
              plan,
              conf,
              step ->
                  System.out.printf("round %d of %d, %-8s%s%n", round, rounds, contender, step));
      scores.add(contender, result.outcome());
      if (contender.isWeft()) {
        System.out.println(
            "  "
                + result.report().path("shuffle")
                + " "
                + result.report().path("joins")
                + " "
                + result.report().path("heap"));
      }
      for (JsonNode fallback : result.report().path("fallbacks")) {
        if (contender == Contender.UCX
            && fallback.path("what").asText().equals("the transport ucx")) {
          throw new BenchmarkException(
              "ucx cannot be timed, since " + fallback.path("reason").asText());
        }
        System.out.println("  Weft stepped aside: " + fallback);
      }
    }
  }

  private void chooseDefaults() {
    if (wholeJobs) {
      chooseForWholeJobs();
    }
    if (twoHosts) {
      chooseForTwoHosts();
    } else if (onYarn || setting != null) {
      chooseForProduction();
    }
    if ((wholeJobs || setting == Production.Setting.CLOUD_DISK)
        && !requireNonNull(command).commandLine().getParseResult().hasMatchedOption("--scale")) {
      scale = 3;
    }
  }

  private void chooseForWholeJobs() {
    defaultTo(
        List.of("tpch", "tpch-joins", "tpcds-joins", "join-sink", "sort", "window", "pagerank"),
        List.of(Contender.DEFAULT, Contender.COMET, Contender.WEFT));
  }

  private void chooseForTwoHosts() {
    defaultTo(
        List.of("narrow-200", "wide-200", RemoteGet.WORKLOAD),
        List.of(Contender.DEFAULT, Contender.WEFT, Contender.UCX));
    if (contenders.contains(Contender.TUNED)
        || workloads.contains(ApiScores.WORKLOAD)
        || workloads.contains(MemoryScores.WORKLOAD)
        || workloads.contains(PythonTrials.WORKLOAD)) {
      throw new BenchmarkException(
          "tuned, api, python and broadcast-memory need the executors on one host");
    }
  }

  private void chooseForProduction() {
    defaultTo(
        setting == Production.Setting.CLOUD_DISK
            ? List.of("wide-200", "wide-1000")
            : List.of("narrow-200", "wide-200"),
        List.of(Contender.DEFAULT, Contender.WEFT));
    if (contenders.contains(Contender.TUNED)
        || workloads.stream().anyMatch(SELF_CONTAINED::contains)) {
      throw new BenchmarkException(
          "tuned, api, python and broadcast-memory do not run with --yarn or --setting");
    }
  }

  private void defaultTo(List<String> usualWorkloads, List<Contender> usualContenders) {
    ParseResult given = requireNonNull(command).commandLine().getParseResult();
    if (!given.hasMatchedOption("--workloads")) {
      workloads = usualWorkloads;
    }
    if (!given.hasMatchedOption("--contenders")) {
      contenders = usualContenders;
    }
  }

  private void checkPython() throws InterruptedException {
    if (workloads.contains(PythonTrials.WORKLOAD) && !PythonTrials.canRun()) {
      if (requireNonNull(command).commandLine().getParseResult().hasMatchedOption("--workloads")) {
        throw new BenchmarkException(PythonTrials.NEEDS);
      }
      System.out.println("Left out: " + PythonTrials.NEEDS);
      workloads = workloads.stream().filter(name -> !name.equals(PythonTrials.WORKLOAD)).toList();
    }
  }

  private void checkOptions() {
    if (Stream.of(twoHosts, onYarn, wholeJobs, setting != null).filter(given -> given).count()
        > 1) {
      throw new BenchmarkException("choose one of --two-hosts, --yarn, --setting and --whole-jobs");
    }
    if (!twoHosts
        && (workloads.contains(RemoteGet.WORKLOAD) || contenders.contains(Contender.UCX))) {
      throw new BenchmarkException("ucx and ucx-get need --two-hosts");
    }
    for (String workload : workloads) {
      if (!Workloads.exists(workload) && !SELF_CONTAINED.contains(workload)) {
        throw new BenchmarkException(
            "there is no workload '" + workload + "'; choose from " + NAMES);
      }
    }
    if (!(scale > 0) || rounds < 1 || warmUpSeconds < 0 || warmRuns < 0) {
      throw new BenchmarkException(
          "--scale and --rounds must be positive, and the warm-up and warm runs not negative");
    }
  }
}

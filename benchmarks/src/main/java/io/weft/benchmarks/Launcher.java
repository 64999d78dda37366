package io.weft.benchmarks;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.weft.benchmarks.api.ApiRunner;
import io.weft.benchmarks.api.Comparison;
import io.weft.benchmarks.api.RemoteGetRunner;
import io.weft.benchmarks.job.DataSet;
import io.weft.benchmarks.job.DeltaMerge;
import io.weft.benchmarks.job.Outcome;
import io.weft.benchmarks.job.Plan;
import io.weft.benchmarks.job.Progress;
import io.weft.benchmarks.job.TpchData;
import io.weft.benchmarks.job.WorkloadRunner;
import io.weft.benchmarks.memory.MemoryRunner;
import io.weft.testbed.CloudDisk;
import io.weft.testbed.Network;
import io.weft.testbed.Standalone;
import io.weft.testbed.Yarn;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;

/** Runs the jobs through {@code spark-submit}, each in a fresh application. */
final class Launcher {
  static final ObjectMapper JSON = new ObjectMapper();

  private static final Path TMPFS = Path.of("/dev/shm");

  /**
   * What an application left behind.
   *
   * @param report Weft's, or a missing node for other contenders
   */
  record Result(Outcome outcome, JsonNode report) {}

  private final Path sparkHome;
  private final Path weftJar;
  private final Path benchmarksJar;
  private final Path workFolder;
  private @Nullable Standalone hosts;
  private @Nullable Yarn yarn;
  private @Nullable Production production;

  /** Takes its paths from {@code SPARK_HOME} and from the properties that {@code bin/weft} sets. */
  Launcher() {
    this.sparkHome = Path.of(required(System.getenv("SPARK_HOME"), "SPARK_HOME"));
    this.weftJar = Path.of(required(System.getProperty("weft.jar"), "weft.jar"));
    this.benchmarksJar =
        Path.of(required(System.getProperty("weft.module.jar"), "weft.module.jar"));
    this.workFolder = benchmarksJar.resolveSibling("work");
  }

  Path weftJar() {
    return weftJar;
  }

  Path workFolder() {
    return workFolder;
  }

  /**
   * From now on, applications run on two hosts with so many executors each. The caller closes them.
   */
  Standalone startHosts(int executors) throws IOException, InterruptedException {
    if (!Network.isPossible()) {
      throw new BenchmarkException(
          "two hosts are namespaces, which need Linux, root, unshare and iproute2");
    }
    Path folder = workFolder.resolve("hosts");
    FileUtils.deleteDirectory(folder.toFile());
    hosts = Standalone.ofTwoHosts(sparkHome, folder, executors);
    return hosts;
  }

  /** From now on, applications run on it. The caller closes it. */
  Yarn startYarn() throws IOException, InterruptedException {
    try (var modules = Files.newDirectoryStream(sparkHome.resolve("jars"), "spark-yarn*")) {
      if (!modules.iterator().hasNext()) {
        throw new BenchmarkException(
            sparkHome + " has no YARN module; set SPARK_HOME to a Spark 4.1 or PySpark that has");
      }
    }
    Path folder = workFolder.resolve("yarn");
    FileUtils.deleteDirectory(folder.toFile());
    yarn =
        new Yarn(
            sparkHome,
            required(System.getProperty("weft.yarn.jars"), "weft.yarn.jars") + "/*",
            folder,
            Map.of());
    return yarn;
  }

  /** From now on, applications run in it. The caller closes it. */
  Production start(Production.Setting setting) throws IOException {
    production = new Production(setting, workFolder);
    return production;
  }

  private Optional<CloudDisk> cloudDisk() {
    return Optional.ofNullable(production).flatMap(Production::disk);
  }

  /** Empty unless the local folders have a disk of their own. */
  String diskStatistics() {
    return cloudDisk().map(disk -> disk.statistics().toString()).orElse("");
  }

  List<String> sentBytesFiles() {
    return hosts == null
        ? List.of()
        : hosts.workers().stream().map(host -> host.sentBytesFile().toString()).toList();
  }

  /** Generates the tables unless they exist, and returns their folder. */
  Path tables(DataSet data, double scale, Consumer<String> progress)
      throws IOException, InterruptedException {
    Path folder = workFolder.resolve(data.name().toLowerCase(Locale.ROOT) + "-" + scale);
    if (!Files.exists(folder.resolve(TpchData.COMPLETE_MARKER))) {
      Map<String, String> conf =
          Map.of("spark.master", "local[*]", "spark.sql.datetime.java8API.enabled", "true");
      submit(
          conf,
          List.of(),
          data.generator(),
          List.of(String.valueOf(scale), folder.toString()),
          progress);
    }
    return folder;
  }

  /**
   * Runs a plan on two executor processes; {@code extraConf} overrides the contender's settings.
   */
  Result run(
      Contender contender, Plan plan, Map<String, String> extraConf, Consumer<String> progress)
      throws IOException, InterruptedException {
    Path files = Files.createTempDirectory(Files.createDirectories(workFolder), "run");
    Path disk = cloudDisk().map(CloudDisk::folder).orElse(files);
    Path local = Files.createTempDirectory(contender == Contender.TUNED ? TMPFS : disk, "spark");
    try {
      Path report = files.resolve("report.json");
      File planFile = files.resolve("plan.json").toFile();
      File outcome = files.resolve("outcome.json").toFile();
      JSON.writeValue(planFile, plan);
      Map<String, String> conf = conf(contender, local, report);
      conf.put("spark.app.name", plan.workload() + " " + contender);
      if (plan.workload().equals(DeltaMerge.NAME)) {
        addDelta(conf);
      }
      conf.putAll(extraConf);
      List<String> jars = contender.isWeft() ? List.of("--jars", weftJar.toString()) : List.of();
      submit(
          conf,
          jars,
          WorkloadRunner.class,
          List.of(planFile.toString(), outcome.toString()),
          progress);
      return new Result(
          JSON.readValue(outcome, Outcome.class),
          Files.exists(report) ? JSON.readTree(report.toFile()) : JSON.missingNode());
    } finally {
      FileUtils.deleteQuietly(local.toFile());
      FileUtils.deleteQuietly(files.toFile());
    }
  }

  /** Times the API and its baselines, all in one application with Weft on. */
  List<Comparison> runApi(double scale, Map<String, String> extraConf)
      throws IOException, InterruptedException {
    // The baseline is a broadcast of stock Spark's.
    Map<String, String> conf = new LinkedHashMap<>(Map.of("spark.weft.broadcast.enabled", "false"));
    conf.putAll(extraConf);
    return JSON.readValue(
        resultOf(ApiRunner.class, List.of(scale), Contender.WEFT, conf, step -> {}),
        new TypeReference<List<Comparison>>() {});
  }

  /** The seconds for one get from the other host. */
  double runRemoteGet(int size, int count, Map<String, String> extraConf)
      throws IOException, InterruptedException {
    return Double.parseDouble(
        resultOf(
            RemoteGetRunner.class, List.of(size, count), Contender.UCX, extraConf, step -> {}));
  }

  /** For a job that writes to the file that its last argument names. */
  String resultOf(
      Class<?> main,
      List<?> arguments,
      Contender contender,
      Map<String, String> extraConf,
      Consumer<String> progress)
      throws IOException, InterruptedException {
    Path files = Files.createTempDirectory(Files.createDirectories(workFolder), "run");
    try {
      Path result = files.resolve("result");
      Map<String, String> conf = conf(contender, files, files.resolve("report.json"));
      conf.putAll(extraConf);
      submit(
          conf,
          List.of("--jars", weftJar.toString()),
          main,
          Stream.concat(arguments.stream(), Stream.of(result)).map(Object::toString).toList(),
          progress);
      return Files.readString(result);
    } finally {
      FileUtils.deleteQuietly(files.toFile());
    }
  }

  /** Measures one broadcast in two applications, which differ in whether Weft carries it. */
  MemoryScores.Reading runMemory(String subject, double scale, Map<String, String> extraConf)
      throws IOException, InterruptedException {
    Path files = Files.createTempDirectory(Files.createDirectories(workFolder), "run");
    try {
      Path report = files.resolve("report.json");
      Path result = files.resolve("growth");
      Map<String, String> conf = conf(Contender.WEFT, files, report);
      conf.put("spark.master", "local-cluster[" + MemoryRunner.EXECUTORS + ",1,3072]");
      conf.put("spark.cores.max", String.valueOf(MemoryRunner.EXECUTORS));
      conf.put("spark.scheduler.minRegisteredResourcesRatio", "1");
      conf.put("spark.driver.memory", "6g");
      conf.put("spark.driver.maxResultSize", "0");
      conf.put("spark.weft.heap.size", "2g");
      // Stock Spark cannot serialize an Arrow root by itself.
      conf.put("spark.kryo.registrator", "io.weft.spark.WeftKryoRegistrator");
      // Keeps a JVM's resident size close to what it really holds.
      conf.put(
          "spark.executor.extraJavaOptions",
          "-Xms64m -XX:MinHeapFreeRatio=1 -XX:MaxHeapFreeRatio=2");
      List<Long> growths = new ArrayList<>();
      long copy = 0;
      for (boolean carried : List.of(false, true)) {
        conf.put("spark.weft.broadcast.enabled", String.valueOf(carried));
        conf.putAll(extraConf);
        submit(
            conf,
            List.of("--jars", weftJar.toString()),
            MemoryRunner.class,
            List.of(subject, String.valueOf(scale), result.toString()),
            step -> {});
        growths.add(Long.parseLong(Files.readString(result)));
        copy = JSON.readTree(report.toFile()).at("/broadcast/heapBytes").asLong();
        if (!carried && copy > 0) {
          throw new BenchmarkException("Weft carried the " + subject + " baseline's broadcast.");
        }
      }
      return new MemoryScores.Reading(subject, copy, growths.get(0), growths.get(1));
    } finally {
      FileUtils.deleteQuietly(files.toFile());
    }
  }

  Map<String, String> conf(Contender contender, Path local, Path report)
      throws IOException, InterruptedException {
    Map<String, String> conf = new LinkedHashMap<>();
    conf.put("spark.master", "local-cluster[2,1,3072]");
    conf.put("spark.executor.memory", "3g");
    conf.put("spark.serializer", "org.apache.spark.serializer.KryoSerializer");
    // local-cluster turns this off, which would send stock Spark's reads through the network.
    conf.put("spark.shuffle.readHostLocalDisk", "true");
    conf.put("spark.local.dir", local.toString());
    conf.putAll(
        switch (contender) {
          case FLOOR, DEFAULT -> Map.of();
          case TUNED ->
              Map.of(
                  "spark.shuffle.compress",
                  "false",
                  "spark.shuffle.spill.compress",
                  "false",
                  "spark.shuffle.checksum.enabled",
                  "false",
                  "spark.broadcast.compress",
                  "false",
                  "spark.broadcast.checksum",
                  "false");
          case COMET -> cometConf(benchmarksJar.resolveSibling("comet.jar").toString());
          case WEFT, ROWS, ARROW, UCX ->
              Map.of(
                  "spark.plugins",
                  "io.weft.spark.WeftPlugin",
                  "spark.weft.report.path",
                  report.toString());
        });
    if (contender == Contender.ROWS || contender == Contender.ARROW) {
      conf.put("spark.weft.exchange", contender.toString());
    } else if (contender == Contender.UCX) {
      conf.put("spark.weft.transports", "shm,ucx,spark");
    }
    if (hosts != null) {
      conf.putAll(hosts.settings());
    }
    if (yarn != null) {
      conf.putAll(yarn.settings());
    }
    if (production != null) {
      conf.putAll(production.conf());
    }
    return conf;
  }

  private void addDelta(Map<String, String> conf) {
    String jars = benchmarksJar.resolveSibling("delta") + "/*";
    for (String key : List.of("spark.driver.extraClassPath", "spark.executor.extraClassPath")) {
      conf.merge(key, jars, (one, other) -> one + File.pathSeparator + other);
    }
    conf.put("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension");
    conf.put("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog");
  }

  private static Map<String, String> cometConf(String jar) {
    return Map.of(
        "spark.plugins", "org.apache.spark.CometPlugin",
        "spark.shuffle.manager", "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
        "spark.driver.extraClassPath", jar,
        "spark.executor.extraClassPath", jar,
        "spark.memory.offHeap.enabled", "true",
        "spark.memory.offHeap.size", "2g");
  }

  private void submit(
      Map<String, String> conf,
      List<String> options,
      Class<?> main,
      List<String> arguments,
      Consumer<String> progress)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(cloudDisk().map(CloudDisk::enter).orElse(List.of()));
    command.addAll(List.of("bash", sparkHome.resolve("bin/spark-submit").toString()));
    command.addAll(
        List.of(
            "--driver-memory",
            conf.getOrDefault("spark.driver.memory", "3g"),
            "--conf",
            "spark.ui.enabled=false",
            "--conf",
            "spark.log.level=WARN"));
    conf.forEach((key, value) -> command.addAll(List.of("--conf", key + "=" + value)));
    command.addAll(options);
    command.addAll(List.of("--class", main.getName(), benchmarksJar.toString()));
    command.addAll(arguments);

    execute(new ProcessBuilder(command), progress);
  }

  void execute(ProcessBuilder builder, Consumer<String> progress)
      throws IOException, InterruptedException {
    Path log = Files.createDirectories(workFolder).resolve("last-application.log");
    builder.directory(workFolder.toFile()).redirectErrorStream(true);
    builder.environment().put("SPARK_LOCAL_IP", "127.0.0.1");
    builder.environment().remove("SPARK_LOCAL_DIRS");
    if (yarn != null) {
      builder.environment().putAll(yarn.environment());
    }
    Process process = builder.start();
    try (BufferedReader output = process.inputReader(StandardCharsets.UTF_8);
        Writer copy = Files.newBufferedWriter(log)) {
      for (String line = output.readLine(); line != null; line = output.readLine()) {
        copy.append(line).append('\n').flush();
        if (line.startsWith(Progress.PREFIX)) {
          progress.accept(line.substring(Progress.PREFIX.length()));
        }
      }
      if (process.waitFor() != 0) {
        throw new BenchmarkException(
            "Spark ended with status " + process.exitValue() + "; see " + log);
      }
    } finally {
      process.destroy();
    }
  }

  private static String required(@Nullable String value, String name) {
    if (value == null) {
      throw new BenchmarkException(name + " is not set; start this through bin/weft");
    }
    return value;
  }
}

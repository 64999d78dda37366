package io.weft.spark.plugin;

import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import io.weft.fabric.transport.memfabric.MemFabricTransport;
import io.weft.spark.broadcast.WeftBroadcastFactory;
import io.weft.spark.broadcast.store.BroadcastMaster;
import io.weft.spark.conf.RepeatableOrder;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.monitor.EventLog;
import io.weft.spark.monitor.Summary;
import io.weft.spark.monitor.WeftTab;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.net.Endpoint;
import io.weft.spark.python.desk.HostValueDesk;
import io.weft.spark.report.Fallback;
import io.weft.spark.report.FallbackLog;
import io.weft.spark.report.Report;
import io.weft.spark.report.Statistics;
import io.weft.spark.shuffle.format.ExchangeSerializer;
import io.weft.spark.shuffle.format.RowFormat;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import io.weft.spark.table.TableMaster;
import io.weft.spark.task.TeamCoordinator;
import io.weft.spark.values.DroppedResults;
import io.weft.spark.values.SharedValueMaster;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.shuffle.ShuffleHandle;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Checks the settings, installs the shuffle and the broadcast, keeps the directory and reports. */
public final class WeftDriver {
  private static final Logger LOG = LoggerFactory.getLogger(WeftDriver.class);
  private static final AtomicReference<@Nullable WeftDriver> CURRENT = new AtomicReference<>();

  private final SparkContext spark;
  private final WeftConf conf;
  private final LocalDirectory directory = new LocalDirectory();
  private final FallbackLog fallbacks = new FallbackLog();
  private final TeamCoordinator teams = new TeamCoordinator();
  private final HostValueDesk hostValues = new HostValueDesk(directory);
  private final TableMaster tables;
  private final SharedValueMaster values;
  private final DroppedResults droppedResults;

  private final BroadcastMaster broadcasts;
  private final Statistics statistics;
  private final Switch shuffleSwitch;
  private final MemFabricCoordinator memFabric;
  private final WeftRuntime runtime;
  private final Switch broadcastSwitch;

  private WeftDriver(SparkContext spark, Map<String, ResourceInformation> resources) {
    this.spark = spark;
    this.conf = new WeftConf(spark.conf());
    conf.unknownKeyWarnings().forEach(LOG::warn);
    conf.find(Settings.REPORT_PATH).ifPresent(WeftDriver::prepareReport);
    this.shuffleSwitch = Installation.install(conf, fallbacks);
    this.statistics = new Statistics(spark, conf, directory, fallbacks, shuffleSwitch.canBeOn());
    String host = spark.conf().get("spark.driver.host");
    Endpoint.Address address =
        new Endpoint.Address(
            spark.conf().get("spark.driver.bindAddress", host), host, conf.get(Settings.PORT));
    this.tables = new TableMaster(spark);
    this.memFabric = startMemFabric(host);
    this.runtime =
        WeftRuntime.start(
            spark.env(),
            conf,
            new WeftRuntime.Place(address, Optional.empty(), resources, spark.isLocal()),
            new WeftRuntime.Driver(directory, fallbacks, this::ask));

    this.values =
        new SharedValueMaster(
            runtime.fabric(), runtime.leases(), runtime.messenger(), runtime.values(), tables);
    this.droppedResults = new DroppedResults(values);
    this.broadcasts =
        new BroadcastMaster(
            spark.env(), runtime.broadcasts().store(), directory, statistics.broadcastCounters());
    this.broadcastSwitch = installBroadcast();
  }

  private MemFabricCoordinator startMemFabric(String host) {
    MemFabricCoordinator desk = MemFabricCoordinator.start(conf, host, spark.isLocal());
    if (conf.transports().contains(MemFabricTransport.NAME) && desk.obstacle().isPresent()) {
      Fallback fallback =
          Transports.fallback(MemFabricTransport.NAME, new Rank("driver"), desk.obstacle().get());
      if (conf.get(Settings.STRICT)) {
        throw Fallback.forbidden(List.of(fallback));
      }
      fallbacks.accept(fallback);
    }
    return desk;
  }

  private Switch installBroadcast() {
    var reporting =
        new WeftBroadcastFactory.Reporting(
            statistics.broadcastCounters(), fallbacks, conf.get(Settings.STRICT));
    try {
      return Installation.installBroadcast(
          conf,
          () ->
              WeftBroadcastFactory.install(
                  spark.env().broadcastManager(),
                  broadcasts,
                  reporting,
                  () -> broadcastSwitch.isOn()),
          fallbacks);
    } catch (RuntimeException e) {
      runtime.close();
      throw e;
    }
  }

  static WeftDriver start(SparkContext spark, Map<String, ResourceInformation> resources) {
    WeftDriver driver = new WeftDriver(spark, resources);

    spark.addSparkListener(driver.new Listener());
    EventLog.listen(spark, driver.statistics);
    WeftTab.attach(spark, driver.statistics);
    spark.addSparkListener(new LoneExecutors(driver.directory, driver.fallbacks));
    spark.addSparkListener(driver.teams);
    spark.addSparkListener(driver.tables);
    spark.addSparkListener(driver.droppedResults);
    CURRENT.set(driver);
    return driver;
  }

  public static Optional<WeftDriver> current() {
    return Optional.ofNullable(CURRENT.get());
  }

  /** Whether Weft will carry a shuffle of SQL's rows with so many partitions, and no serializer. */
  public boolean carries(int partitions) {
    return shuffleSwitch.isOn()
        && obstacle("a shuffle", partitions).isEmpty()
        && RowFormat.isAvailable();
  }

  /** Weft's handle if it carries this shuffle, or else {@code stock}. */
  public ShuffleHandle chooseHandle(ShuffleHandle stock, ShuffleDependency<?, ?, ?> dependency) {
    if (dependency.serializer() instanceof ExchangeSerializer) {
      // Decided when the query was planned.
      return weftsHandle(stock, dependency);
    }
    if (!shuffleSwitch.isOn()) {
      statistics.noteLeftToSpark(stock.shuffleId());
      return stock;
    }
    Optional<Fallback> obstacle =
        obstacle("shuffle " + stock.shuffleId(), dependency.partitioner().numPartitions());
    if (obstacle.isEmpty()) {
      return weftsHandle(stock, dependency);
    }
    Fallback fallback = obstacle.get();
    if (conf.get(Settings.STRICT)) {
      throw Fallback.forbidden(List.of(fallback));
    }
    fallbacks.accept(fallback);
    statistics.noteLeftToSpark(stock.shuffleId());
    return stock;
  }

  private ShuffleHandle weftsHandle(ShuffleHandle stock, ShuffleDependency<?, ?, ?> dependency) {
    return new WeftShuffleHandle<>(
        stock, dependency, statistics.shuffleCounters(), RepeatableOrder.isWanted(spark));
  }

  private Optional<Fallback> obstacle(String shuffle, int partitions) {
    // The driver is a member too.
    return ShuffleLimits.obstacle(shuffle, partitions, directory.size() - 1);
  }

  public Statistics statistics() {
    return statistics;
  }

  /** For what only the driver's own threads can do: {@code refusal} says so to any other. */
  public static WeftDriver require(String refusal) {
    WeftRuntime.require();
    return current()
        .filter(driver -> TaskContext.get() == null)
        .orElseThrow(() -> new IllegalStateException(refusal));
  }

  public static SharedValueMaster values() {
    return require("only the driver can name or list shared values").values;
  }

  public void onShuffleRemoved(int shuffleId) {
    droppedResults.onShuffleRemoved(shuffleId);
  }

  public TableMaster tables() {
    return tables;
  }

  /** The figures of the jobs that have ended so far. */
  public Report report() {
    return statistics.settledReport();
  }

  byte[] answer(byte[] message) throws IOException {
    return DriverProtocol.answer(message, directory, fallbacks, this::profileSettings, this::ask);
  }

  private byte[] ask(DriverRpc.Desk desk, byte[] request) {
    return switch (desk) {
      case TEAMS -> teams.answer(request);
      case TABLES -> tables.answer(request);
      case BROADCASTS -> broadcasts.answer(request);
      case MEMFABRIC -> memFabric.answer();
      case HOST_VALUES -> hostValues.answer(request);
      case VALUES -> values.answer(request);
      case STATES -> StateSender.answer(request, statistics);
      case SPILLS ->
          Wire.decode(
              request,
              in -> {
                statistics.shuffleCounters().addToDisk(in.readInt(), in.readLong());
                return new byte[0];
              });
    };
  }

  /** The memory settings that a resource profile overrides for its executors. */
  private Map<String, String> profileSettings(int profileId) {
    var requests =
        spark.resourceProfileManager().resourceProfileFromId(profileId).executorResourcesJMap();
    Map<String, String> settings = new HashMap<>();
    requests.forEach(
        (name, request) -> {
          if (name.equals("memory")
              || name.equals("memoryOverhead")
              || name.equals("pyspark.memory")) {
            settings.put("spark.executor." + name, request.amount() + "m");
          }
        });
    return settings;
  }

  void stop() {
    try {
      Report report = statistics.report();
      LOG.info("{}", Summary.of(report));
      conf.find(Settings.REPORT_PATH).ifPresent(file -> writeReport(report, file));
    } finally {
      CURRENT.compareAndSet(this, null);
      broadcasts.close();
      runtime.close();
    }
  }

  private static void prepareReport(Path file) {
    try {
      Report.prepare(file);
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "%s is '%s'. It must be a file that the driver can write (%s)."
              .formatted(Settings.REPORT_PATH.key(), file, e),
          e);
    }
  }

  private static void writeReport(Report report, Path file) {
    try {
      report.writeTo(file);
    } catch (IOException e) {
      LOG.error("Weft cannot write its report to {}", file, e);
    }
  }

  private final class Listener extends SparkListener {
    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
      Rank rank = new Rank(event.executorId());
      directory.leave(rank);
      statistics.forget(rank);
    }
  }
}

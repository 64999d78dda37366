package io.weft.spark.plugin;

import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.rank.Rank;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.Endpoint;
import io.weft.spark.report.FallbackLog;
import io.weft.spark.report.Report;
import io.weft.spark.report.ShuffleCounters;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Checks the settings, installs the shuffle manager, keeps the directory and writes the report. */
public final class WeftDriver {
  private static final Logger LOG = LoggerFactory.getLogger(WeftDriver.class);
  private static final AtomicReference<@Nullable WeftDriver> CURRENT = new AtomicReference<>();

  private final SparkContext spark;
  private final WeftConf conf;
  private final LocalDirectory directory = new LocalDirectory();
  private final FallbackLog fallbacks = new FallbackLog();
  private final LongAdder stockBytes = new LongAdder();
  private final ShuffleCounters counters;
  private final boolean carriesShuffles;
  private final WeftRuntime runtime;

  private WeftDriver(SparkContext spark) {
    this.spark = spark;
    this.conf = new WeftConf(spark.conf());
    conf.unknownKeyWarnings().forEach(LOG::warn);
    conf.find(Settings.REPORT_PATH).ifPresent(WeftDriver::prepareReport);
    this.carriesShuffles = Installation.install(conf, spark.version(), fallbacks);
    this.counters = new ShuffleCounters(spark, conf.get(Settings.TRANSPORTS));
    String host = spark.conf().get("spark.driver.host");
    Endpoint.Address address =
        new Endpoint.Address(
            spark.conf().get("spark.driver.bindAddress", host), host, conf.get(Settings.PORT));
    this.runtime = WeftRuntime.start(spark.env(), conf, address, directory, fallbacks);
    if (carriesShuffles) {
      runtime.carryShuffles(counters);
    }
  }

  static WeftDriver start(SparkContext spark) {
    WeftDriver driver = new WeftDriver(spark);
    spark.addSparkListener(driver.new Listener());
    CURRENT.set(driver);
    return driver;
  }

  public static Optional<WeftDriver> current() {
    return Optional.ofNullable(CURRENT.get());
  }

  /** The figures of the jobs that have ended so far. */
  public Report report() {
    if (!carriesShuffles) {
      try {
        spark.listenerBus().waitUntilEmpty();
      } catch (TimeoutException e) {
        LOG.warn("Spark's listeners are behind, so Weft's count of stock bytes may be low");
      }
    }
    return Report.of(counters, stockBytes.sum(), directory.peakBytes(), fallbacks.all());
  }

  byte[] answer(byte[] message) throws IOException {
    return DriverProtocol.answer(message, directory, fallbacks);
  }

  void stop() {
    try {
      conf.find(Settings.REPORT_PATH).ifPresent(this::writeReport);
    } finally {
      CURRENT.compareAndSet(this, null);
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

  private void writeReport(Path file) {
    try {
      report().writeTo(file);
    } catch (IOException e) {
      LOG.error("Weft cannot write its report to {}", file, e);
    }
  }

  private final class Listener extends SparkListener {
    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
      Rank rank = new Rank(event.executorId());
      directory.leave(rank);
      runtime.fabric().forget(rank);
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
      if (!carriesShuffles && event.taskInfo().successful() && event.taskMetrics() != null) {
        stockBytes.add(event.taskMetrics().shuffleWriteMetrics().bytesWritten());
      }
    }
  }
}

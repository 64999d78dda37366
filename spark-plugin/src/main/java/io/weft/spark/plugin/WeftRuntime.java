package io.weft.spark.plugin;

import io.weft.fabric.heap.SystemMemory;
import io.weft.fabric.memory.Sizes;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.transport.Transport;
import io.weft.spark.conf.HeapBudget;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.Endpoint;
import io.weft.spark.report.Fallback;
import io.weft.spark.shuffle.ShuffleService;
import java.io.File;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Everything that Weft runs in one process. In local mode, driver and executor share it. */
public final class WeftRuntime implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(WeftRuntime.class);

  /** Spark creates the shuffle manager by name, before or after the plugin, so they meet here. */
  private static final AtomicReference<@Nullable WeftRuntime> CURRENT = new AtomicReference<>();

  private final Fabric fabric;
  private final ShuffleService shuffles;

  private WeftRuntime(Fabric fabric, ShuffleService shuffles) {
    this.fabric = fabric;
    this.shuffles = shuffles;
  }

  static WeftRuntime start(
      SparkEnv env,
      WeftConf conf,
      Endpoint.Address address,
      Directory directory,
      Consumer<Fallback> fallbacks) {
    Rank rank = new Rank(env.executorId());
    boolean isDriver = isDriver(env.executorId());
    int processors = Runtime.getRuntime().availableProcessors();
    int cores =
        Math.min(
            processors,
            isDriver ? processors : ExecutorArguments.ofThisProcess().cores().orElse(processors));
    HeapBudget budget =
        new HeapBudget(
            conf,
            new HeapBudget.Jvm(
                isDriver, Runtime.getRuntime().maxMemory(), (double) cores / processors),
            new SystemMemory(Path.of("/")));
    Endpoint endpoint = new Endpoint(conf.spark(), env.securityManager(), address, cores);
    List<Transport> transports = Transports.start(conf, endpoint, rank, fallbacks);
    Fabric fabric = Fabric.join(rank, transports, budget, directory, Fabric.Upkeep.DEFAULT);
    Supplier<File> spillFiles =
        () -> env.blockManager().diskBlockManager().createTempLocalBlock()._2();
    WeftRuntime runtime =
        new WeftRuntime(
            fabric, new ShuffleService(conf.spark(), fabric, endpoint, spillFiles, fallbacks));
    CURRENT.set(runtime);
    LOG.info(
        "Weft started with a heap of up to {} and the transports {}",
        Sizes.format(budget.limit()),
        transports.stream().map(Transport::name).toList());
    return runtime;
  }

  static boolean isDriver(String executorId) {
    return executorId.equals("driver");
  }

  public static Optional<WeftRuntime> current() {
    return Optional.ofNullable(CURRENT.get());
  }

  public static WeftRuntime require() {
    return current()
        .orElseThrow(() -> new IllegalStateException("Weft has stopped in this process"));
  }

  public Fabric fabric() {
    return fabric;
  }

  public ShuffleService shuffles() {
    return shuffles;
  }

  @Override
  public void close() {
    CURRENT.compareAndSet(this, null);
    fabric.close();
  }
}

package io.weft.spark.plugin;

import io.weft.fabric.memory.Sizes;
import io.weft.spark.conf.ContainerRequest;
import io.weft.spark.conf.HeapBudget;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.SqlAccelerator;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.IoCipher;
import io.weft.spark.report.Fallback;
import io.weft.spark.shim.BuiltFor;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Changes Spark's settings so that Weft carries the shuffles, wherever that is safe. */
final class Installation {
  private static final Logger LOG = LoggerFactory.getLogger(Installation.class);
  private static final String MANAGER_KEY = "spark.shuffle.manager";
  private static final String MANAGER = "io.weft.spark.WeftShuffleManager";
  private static final String EXTENSIONS_KEY = "spark.sql.extensions";
  private static final String EXTENSION = "io.weft.spark.plugin.WeftExtension";
  private static final Set<String> STOCK_MANAGERS =
      Set.of("sort", "tungsten-sort", SortShuffleManager.class.getName().toLowerCase(Locale.ROOT));

  private static final String STORAGE_KEY = "spark.shuffle.sort.io.plugin.class";
  private static final String STOCK_STORAGE =
      "org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO";

  private static final String CIPHER_KEY = "spark.io.crypto.cipher.transformation";
  private static final String USER_CLASSES_KEY = "spark.executor.userClassPathFirst";
  private static final String SECOND_COPY = "tasks would load a second copy of Weft";

  private final WeftConf conf;
  private final SparkConf spark;
  private final List<Fallback> obstacles = new ArrayList<>();

  private Installation(WeftConf conf) {
    this.conf = conf;
    this.spark = conf.spark();
  }

  /**
   * Installs the shuffle even if it is switched off, since a session may switch it on.
   *
   * @throws IllegalStateException if strict mode forbids stepping aside
   */
  static Switch install(WeftConf conf, Consumer<Fallback> fallbacks) {
    checkDeviceMemory(conf, fallbacks);
    if (conf.find(Settings.HEAP_DIRECTORY).isPresent() && conf.heapDirectory().isEmpty()) {
      fallbacks.accept(
          new Fallback(
              "the heaps' folder",
              "its files would not be encrypted, so the heaps are anonymous memory",
              "unset " + Settings.HEAP_DIRECTORY.key() + " or spark.io.encryption.enabled"));
    }
    return new Installation(conf).installShuffle(fallbacks);
  }

  /** Swaps the broadcast factory, unless that cannot work here. */
  static Switch installBroadcast(
      WeftConf conf, Supplier<Optional<Fallback>> swap, Consumer<Fallback> fallbacks) {
    Optional<Fallback> obstacle =
        loadsWeftTwice(conf)
            ? Optional.of(
                new Fallback("all broadcasts", SECOND_COPY, "set " + USER_CLASSES_KEY + "=false"))
            : swap.get();
    return new Switch(conf, Settings.BROADCAST_ENABLED, obstacle.stream().toList(), fallbacks);
  }

  private static boolean loadsWeftTwice(WeftConf conf) {
    return conf.spark().getBoolean(USER_CLASSES_KEY, false)
        && (conf.isLocal() || ContainerRequest.isYarn(conf.spark()));
  }

  private static void checkDeviceMemory(WeftConf conf, Consumer<Fallback> fallbacks) {
    if (conf.wantsDeviceMemory()
        && conf.transports().stream().noneMatch(Transports::isAccelerated)) {
      fallbacks.accept(
          new Fallback(
              "device memory",
              "none of the transports " + conf.transports() + " has any",
              "add cuda, hip or memfabric to " + Settings.TRANSPORTS.key() + ", or unset it"));
    }
  }

  private Switch installShuffle(Consumer<Fallback> fallbacks) {
    checkManager();
    checkFeaturesThatNeedStockFiles();
    checkClassLoading();
    Optional<ContainerRequest> container = ContainerRequest.of(spark, /* isDriver= */ false);
    Optional<SqlAccelerator> other = SqlAccelerator.of(spark);
    // Beside another plugin's shuffle, the heap is still the API's.
    if ((obstacles.isEmpty() || other.isPresent()) && container.isPresent()) {
      makeRoomIn(container.get(), fallbacks);
    }

    if (other.isPresent()) {
      LOG.info(
          "Weft leaves shuffles, broadcasts and joins to {} and Spark. Its API and Python module are on.",
          other.get());
    } else if (obstacles.isEmpty()) {
      spark.set(MANAGER_KEY, MANAGER);
    }
    addExtension();
    return new Switch(conf, Settings.SHUFFLE_ENABLED, obstacles, fallbacks);
  }

  private void addExtension() {
    String others = spark.get(EXTENSIONS_KEY, "");
    if (!others.contains(EXTENSION)) {
      spark.set(EXTENSIONS_KEY, others.isBlank() ? EXTENSION : others + "," + EXTENSION);
    }
  }

  private void checkManager() {
    String manager = spark.get(MANAGER_KEY, "sort");
    if (manager.equals(MANAGER)) {
      return;
    }
    if (!STOCK_MANAGERS.contains(manager.toLowerCase(Locale.ROOT))) {
      stepAside(MANAGER_KEY + " is " + manager, "unset " + MANAGER_KEY);
    } else if (!BuiltFor.PLUGINS_PRECEDE_SHUFFLE_MANAGER) {
      stepAside(
          "Spark " + BuiltFor.SERIES + " creates its shuffle manager before any plugin",
          "set "
              + MANAGER_KEY
              + "="
              + MANAGER
              + " and put Weft's jar on spark.executor.extraClassPath");
    }
  }

  private void checkFeaturesThatNeedStockFiles() {

    refuse(
        "spark.shuffle.useOldFetchProtocol",
        "the old protocol gives all attempts of a map task one id");

    if (!streamsConcatenate()) {
      stepAside(
          "the shuffle's files are joined from several streams, which this codec does not allow",
          "set spark.io.compression.codec to one of Spark's own");
    }
    if (WeftConf.encryptsIo(spark)
        && !spark.get(CIPHER_KEY, IoCipher.TRANSFORMATION).equals(IoCipher.TRANSFORMATION)) {
      stepAside("the shuffle's files are encrypted with another cipher", "unset " + CIPHER_KEY);
    }
    String storage = spark.get(STORAGE_KEY, STOCK_STORAGE);
    if (!storage.equals(STOCK_STORAGE)) {
      stepAside(storage + " stores the shuffles", "unset " + STORAGE_KEY);
    }
  }

  private boolean streamsConcatenate() {
    var codecs = org.apache.spark.io.CompressionCodec$.MODULE$;
    return !spark.getBoolean("spark.shuffle.compress", true)
        || codecs.supportsConcatenationOfSerializedStreams(codecs.createCodec(spark));
  }

  /** In these modes, tasks get a class loader of their own with the application's jars in it. */
  private void checkClassLoading() {
    if (loadsWeftTwice(conf)) {
      refuse(USER_CLASSES_KEY, SECOND_COPY);
    }
  }

  private void makeRoomIn(ContainerRequest container, Consumer<Fallback> fallbacks) {
    long wanted = conf.find(Settings.HEAP_SIZE).orElse(0L);
    if (wanted == 0 || !Switch.startsOn(conf, Settings.SHUFFLE_ENABLED)) {
      return;
    }
    if (BuiltFor.PLUGINS_PRECEDE_RESOURCE_PROFILE) {
      container.add(wanted);
    }
    long limit = HeapBudget.limitIn(container, conf);
    if (limit < wanted) {
      fallbacks.accept(
          new Fallback(
              "part of the heap",
              "an executor's container leaves " + Sizes.format(limit) + " for it",
              "set " + container.settingFor(wanted)));
    }
  }

  private void refuse(String flag, String reason) {
    if (spark.getBoolean(flag, false)) {
      stepAside(reason, "set " + flag + "=false");
    }
  }

  private void stepAside(String reason, String remedy) {
    obstacles.add(new Fallback("all shuffles", reason, remedy));
  }
}

package io.weft.spark;

import io.weft.spark.plugin.WeftDriver;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.runtime.Services;
import io.weft.spark.shim.BuiltFor;
import io.weft.spark.shuffle.ShuffleService;
import io.weft.spark.shuffle.WeftBlockResolver;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import io.weft.spark.shuffle.read.ReadRequest;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.slf4j.LoggerFactory;

/**
 * Shuffles through Weft's heaps. {@link WeftPlugin} installs it; only Spark 3.5 needs it named in
 * {@code spark.shuffle.manager}. Jobs do not call it.
 *
 * <p>It extends Spark's own manager because SQL copies every row for any other, and so that
 * whatever Weft does not carry is shuffled exactly as without it.
 */
public final class WeftShuffleManager extends SortShuffleManager {
  private final IndexShuffleBlockResolver resolver;

  public WeftShuffleManager(SparkConf conf) {
    super(conf);
    BuiltFor.check();
    this.resolver =
        new WeftBlockResolver(
            conf, super.shuffleBlockResolver(), () -> Services.find(ShuffleService.class));
    if (!conf.get("spark.plugins", "").contains(WeftPlugin.class.getName())) {
      LoggerFactory.getLogger(WeftShuffleManager.class)
          .warn("Weft is off until spark.plugins includes {}", WeftPlugin.class.getName());
    }
  }

  @Override
  public <K, V, C> ShuffleHandle registerShuffle(
      int shuffleId, ShuffleDependency<K, V, C> dependency) {
    ShuffleHandle stock = super.registerShuffle(shuffleId, dependency);
    return WeftDriver.current().map(driver -> driver.chooseHandle(stock, dependency)).orElse(stock);
  }

  @Override
  @SuppressWarnings("unchecked")
  public <K, V> ShuffleWriter<K, V> getWriter(
      ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
    if (isWefts(handle)) {
      return Services.get(ShuffleService.class)
          .writer((WeftShuffleHandle<K, V, ?>) handle, mapId, context, metrics);
    }
    return super.getWriter(handle, mapId, context, metrics);
  }

  @Override
  @SuppressWarnings("unchecked")
  public <K, C> ShuffleReader<K, C> getReader(
      ShuffleHandle handle,
      int startMapIndex,
      int endMapIndex,
      int startPartition,
      int endPartition,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    if (isWefts(handle)) {
      ReadRequest request =
          new ReadRequest(startMapIndex, endMapIndex, startPartition, endPartition);
      return Services.get(ShuffleService.class)
          .reader((WeftShuffleHandle<K, ?, C>) handle, request, context, metrics);
    }
    return super.getReader(
        handle, startMapIndex, endMapIndex, startPartition, endPartition, context, metrics);
  }

  @Override
  public IndexShuffleBlockResolver shuffleBlockResolver() {
    return resolver;
  }

  @Override
  public boolean unregisterShuffle(int shuffleId) {
    WeftRuntime.current().ifPresent(runtime -> runtime.removeShuffle(shuffleId));
    WeftDriver.current().ifPresent(driver -> driver.onShuffleRemoved(shuffleId));
    return super.unregisterShuffle(shuffleId);
  }

  private static boolean isWefts(ShuffleHandle handle) {
    if (handle instanceof WeftShuffleHandle<?, ?, ?>) {
      return true;
    }
    // Spark would give a second copy's handle a writer that keeps SQL's reused rows: wrong results.
    if (handle.getClass().getName().equals(WeftShuffleHandle.class.getName())) {
      throw new IllegalStateException(
          "Weft's classes are loaded twice in this process. Pass its jar only when submitting, and without spark.executor.userClassPathFirst.");
    }
    return false;
  }
}

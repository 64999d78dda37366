package io.weft.spark.plugin;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.LongAdder;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/** Counts the bytes of the shuffles that are left to Spark. */
final class StockShuffles extends SparkListener {
  private static final Logger LOG = LoggerFactory.getLogger(StockShuffles.class);

  private final boolean all;
  private final Set<Integer> shuffleIds = ConcurrentHashMap.newKeySet();
  private final Set<Integer> stageIds = ConcurrentHashMap.newKeySet();
  private final LongAdder bytes = new LongAdder();

  /** Counts {@code all} shuffles, or else those that are {@link #add}ed. */
  StockShuffles(boolean all) {
    this.all = all;
  }

  void add(int shuffleId) {
    shuffleIds.add(shuffleId);
  }

  long bytes(SparkContext spark) {
    if (all || !shuffleIds.isEmpty()) {
      try {
        spark.listenerBus().waitUntilEmpty();
      } catch (TimeoutException e) {
        LOG.warn("Spark's listeners are behind, so Weft's count of stock bytes may be low");
      }
    }
    return bytes.sum();
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted event) {
    Option<Object> shuffleId = event.stageInfo().shuffleDepId();
    if (shuffleId.isDefined() && shuffleIds.contains((Integer) shuffleId.get())) {
      stageIds.add(event.stageInfo().stageId());
    }
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    if ((all || stageIds.contains(event.stageId()))
        && event.taskInfo().successful()
        && event.taskMetrics() != null) {
      bytes.add(event.taskMetrics().shuffleWriteMetrics().bytesWritten());
    }
  }
}

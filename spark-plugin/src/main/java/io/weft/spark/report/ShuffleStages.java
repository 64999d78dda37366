package io.weft.spark.report;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.StageInfo;

/**
 * Describes each shuffle by its map stage, and counts the bytes of those that are left to Spark.
 */
final class ShuffleStages extends SparkListener {
  private static final int LONGEST_DESCRIPTION = 200;

  private final CounterTable table;
  private final boolean allAreStock;
  private final Set<Integer> stockShuffles = ConcurrentHashMap.newKeySet();
  private final Map<Integer, Integer> stockShufflesByStage = new HashMap<>();

  ShuffleStages(CounterTable table, boolean allAreStock) {
    this.table = table;
    this.allAreStock = allAreStock;
  }

  void addStock(int shuffleId) {
    stockShuffles.add(shuffleId);
  }

  boolean hasStock() {
    return allAreStock || !stockShuffles.isEmpty();
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted event) {
    StageInfo stage = event.stageInfo();
    if (stage.shuffleDepId().isEmpty()) {
      return;
    }
    int shuffleId = (Integer) stage.shuffleDepId().get();
    if (allAreStock || stockShuffles.contains(shuffleId)) {
      stockShufflesByStage.put(stage.stageId(), shuffleId);
    }
    String job =
        event.properties() == null ? null : event.properties().getProperty("spark.job.description");
    String description = "Stage " + stage.stageId() + ": " + (job == null ? stage.name() : job);
    table.add(shuffleId, CounterTable.HEAP, 0);
    table.describe(shuffleId, StringUtils.abbreviate(description, LONGEST_DESCRIPTION));
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    Integer shuffleId = stockShufflesByStage.get(event.stageId());
    if (shuffleId != null && event.taskInfo().successful() && event.taskMetrics() != null) {
      table.add(
          shuffleId, CounterTable.STOCK, event.taskMetrics().shuffleWriteMetrics().bytesWritten());
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    // The tasks of a failed attempt can still succeed.
    if (event.stageInfo().failureReason().isEmpty()) {
      stockShufflesByStage.remove(event.stageInfo().stageId());
    }
  }
}

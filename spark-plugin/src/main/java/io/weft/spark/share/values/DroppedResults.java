package io.weft.spark.share.values;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.spark.scheduler.JobSucceeded$;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskInfo;

/**
 * Finds the tasks whose results no job will see. It acts only on what it has heard, never on what
 * it has not, since Spark drops events under load.
 */
public final class DroppedResults extends SparkListener {
  /** Releases what those tasks have shared. */
  public interface Sink {
    void dropTask(String executorId, long taskAttemptId);

    void dropStage(int stageId);
  }

  /** Tasks can end after their job has. */
  private static final int ENDED_JOBS_KEPT = 1000;

  private static final class ResultStage {
    final BitSet delivered = new BitSet();
    boolean failed;
  }

  private final Sink sink;
  private final Map<Integer, List<StageInfo>> runningJobs = new HashMap<>();
  private final Map<Integer, ResultStage> resultStages = new HashMap<>();
  private final Deque<Integer> ended = new ArrayDeque<>();

  /** By stage id. */
  private final BitSet wasRead = new BitSet();

  /** The map stages of failed jobs, by shuffle. A later job may still read their output. */
  private final Map<Integer, Set<Integer>> unread = new HashMap<>();

  public DroppedResults(Sink sink) {
    this.sink = sink;
  }

  @Override
  public synchronized void onJobStart(SparkListenerJobStart event) {
    List<StageInfo> stages = new ArrayList<>();
    event.stageInfos().foreach(stages::add);
    runningJobs.put(event.jobId(), stages);
    for (StageInfo stage : stages) {
      if (stage.shuffleDepId().isEmpty()) {
        resultStages.put(stage.stageId(), new ResultStage());
      } else {
        unread.remove((Integer) stage.shuffleDepId().get());
      }
    }
  }

  /** What a stage reads may reach a cache or the driver, so those shuffles count as delivered. */
  @Override
  public synchronized void onStageSubmitted(SparkListenerStageSubmitted event) {
    for (var parents = event.stageInfo().parentIds().iterator(); parents.hasNext(); ) {
      wasRead.set((Integer) parents.next());
    }
  }

  @Override
  public synchronized void onTaskEnd(SparkListenerTaskEnd event) {
    TaskInfo task = event.taskInfo();
    // An earlier success that is being run again, and whose output may have been read.
    if (event.reason() == org.apache.spark.Resubmitted$.MODULE$) {
      return;
    }
    boolean succeeded = event.reason() == org.apache.spark.Success$.MODULE$;
    ResultStage stage = resultStages.get(event.stageId());
    if (!succeeded
        || (stage != null && (stage.failed || stage.delivered.get(task.partitionId())))) {
      sink.dropTask(task.executorId(), task.taskId());
    } else if (stage != null) {
      stage.delivered.set(task.partitionId());
    }
  }

  @Override
  public synchronized void onJobEnd(SparkListenerJobEnd event) {
    boolean failed = event.jobResult() != JobSucceeded$.MODULE$;
    List<StageInfo> stages = runningJobs.remove(event.jobId());
    for (StageInfo stage : stages == null ? List.<StageInfo>of() : stages) {
      if (stage.shuffleDepId().isEmpty()) {
        endResultStage(stage.stageId(), failed);
      } else if (failed) {
        unread
            .computeIfAbsent((Integer) stage.shuffleDepId().get(), id -> new HashSet<>())
            .add(stage.stageId());
      }
    }
  }

  /** No job can read it any more. */
  public synchronized void onShuffleRemoved(int shuffleId) {
    Optional.ofNullable(unread.remove(shuffleId))
        .ifPresent(
            stages ->
                stages.stream().filter(stage -> !wasRead.get(stage)).forEach(sink::dropStage));
  }

  private void endResultStage(int stageId, boolean failed) {
    if (failed) {
      requireNonNull(resultStages.get(stageId)).failed = true;
      sink.dropStage(stageId);
    }
    ended.add(stageId);
    if (ended.size() > ENDED_JOBS_KEPT) {
      resultStages.remove(ended.remove());
    }
  }
}

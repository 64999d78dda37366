package io.weft.spark.share.values;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.Success$;
import org.apache.spark.TaskEndReason;
import org.apache.spark.TaskResultLost$;
import org.apache.spark.scheduler.JobFailed;
import org.apache.spark.scheduler.JobResult;
import org.apache.spark.scheduler.JobSucceeded$;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskInfo;
import org.apache.spark.scheduler.TaskLocality;
import org.junit.jupiter.api.Test;
import scala.Option;

class DroppedResultsTest implements DroppedResults.Sink {
  private static final int MAP = 1;
  private static final int RESULT = 2;
  private static final int SHUFFLE = 7;
  private static final JobResult FAILED = new JobFailed(new Exception());

  private final List<String> dropped = new ArrayList<>();
  private final DroppedResults results = new DroppedResults(this);

  @Override
  public void dropTask(String executorId, long taskAttemptId) {
    dropped.add("task " + taskAttemptId);
  }

  @Override
  public void dropStage(int stageId) {
    dropped.add("stage " + stageId);
  }

  private static StageInfo stage(int id) {
    boolean isMap = id == MAP;
    return new StageInfo(
        id,
        0,
        "",
        2,
        Iterators.list(List.of()),
        Iterators.<Object>list(isMap ? List.of() : List.of(MAP)),
        "",
        null,
        Iterators.list(List.of()),
        Option.apply(isMap ? SHUFFLE : null),
        0,
        false,
        0);
  }

  private void startJob(int job, int resultStage) {
    results.onJobStart(
        new SparkListenerJobStart(
            job, 0, Iterators.list(List.of(stage(MAP), stage(resultStage))), null));
  }

  private void endTask(int stage, int partition, long attempt, TaskEndReason reason) {
    TaskInfo task =
        new TaskInfo(attempt, partition, 0, partition, 0, "1", "host", TaskLocality.ANY(), false);
    results.onTaskEnd(new SparkListenerTaskEnd(stage, 0, "", reason, task, null, null));
  }

  @Test
  void onlyTheFirstResultOfAPartitionIsSeen() {
    startJob(0, RESULT);
    endTask(RESULT, 0, 10, TaskResultLost$.MODULE$);
    endTask(RESULT, 0, 11, Success$.MODULE$);
    endTask(RESULT, 1, 12, Success$.MODULE$);
    results.onJobEnd(new SparkListenerJobEnd(0, 0, JobSucceeded$.MODULE$));
    endTask(RESULT, 1, 13, Success$.MODULE$);
    results.onShuffleRemoved(SHUFFLE);

    assertThat(dropped).containsExactly("task 10", "task 13");
  }

  @Test
  void aFailedJobDropsItsResultsAndItsStragglersButNotWhatItHasRead() {
    startJob(0, RESULT);
    results.onStageSubmitted(new SparkListenerStageSubmitted(stage(RESULT), null));
    results.onJobEnd(new SparkListenerJobEnd(0, 0, FAILED));
    endTask(RESULT, 1, 13, Success$.MODULE$);
    results.onShuffleRemoved(SHUFFLE);

    assertThat(dropped).containsExactly("stage " + RESULT, "task 13");
  }

  @Test
  void aLaterJobTakesOverTheMapOutputOfAFailedOne() {
    startJob(0, RESULT);
    results.onJobEnd(new SparkListenerJobEnd(0, 0, FAILED));
    startJob(1, RESULT + 1);
    results.onShuffleRemoved(SHUFFLE);

    assertThat(dropped).containsExactly("stage " + RESULT);
  }

  @Test
  void nothingIsDroppedForAJobWhoseStartWasMissed() {
    endTask(RESULT, 0, 10, Success$.MODULE$);
    results.onJobEnd(new SparkListenerJobEnd(0, 0, FAILED));

    assertThat(dropped).isEmpty();
  }
}

package io.weft.spark.share.task;

import io.weft.fabric.team.Rendezvous;
import io.weft.spark.net.DriverRpc;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;

/**
 * Where the tasks of a barrier stage leave their seats for each other, in the driver. Spark's own
 * all-gather takes a second, has no time-out and cannot say who is missing.
 */
public final class TeamCoordinator extends SparkListener {
  private record Key(int stageId, int stageAttempt, int teamNumber) implements Serializable {}

  private record TakeSeat(Key team, int member, Rendezvous.Seat seat)
      implements DriverRpc.Request<Map<Integer, Rendezvous.Seat>> {}

  private final Map<Key, Map<Integer, Rendezvous.Seat>> seats = new HashMap<>();

  public TeamCoordinator(DriverRpc.Handlers handlers) {
    handlers.register(TakeSeat.class, this::takeSeat);
  }

  /** A task's side. */
  public static Rendezvous rendezvous(DriverRpc driver, TaskContext task, int teamNumber) {
    Key team = new Key(task.stageId(), task.stageAttemptNumber(), teamNumber);
    return own -> driver.ask(new TakeSeat(team, task.partitionId(), own));
  }

  @Override
  public synchronized void onStageCompleted(SparkListenerStageCompleted event) {
    seats
        .keySet()
        .removeIf(
            key ->
                key.stageId() == event.stageInfo().stageId()
                    && key.stageAttempt() <= event.stageInfo().attemptNumber());
  }

  private synchronized Map<Integer, Rendezvous.Seat> takeSeat(TakeSeat request) {
    Map<Integer, Rendezvous.Seat> taken =
        seats.computeIfAbsent(request.team(), key -> new HashMap<>());
    taken.put(request.member(), request.seat());
    return Map.copyOf(taken);
  }
}

package io.weft.spark.task;

import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import io.weft.fabric.team.Rendezvous;
import io.weft.spark.net.DriverRpc;
import java.io.DataInput;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;

/**
 * Where the tasks of a barrier stage leave their seats for each other, in the driver. Spark's own
 * all-gather takes a second, has no time-out and cannot say who is missing.
 */
public final class TeamCoordinator extends SparkListener {
  private record Key(int stageId, int stageAttempt, int teamNumber) {}

  private final Map<Key, Map<Integer, Rendezvous.Seat>> seats = new HashMap<>();

  /** A task's side. */
  public static Rendezvous rendezvous(DriverRpc driver, TaskContext task, int teamNumber) {
    return own -> {
      byte[] request =
          Wire.encode(
              out -> {
                out.writeInt(task.stageId());
                out.writeInt(task.stageAttemptNumber());
                out.writeInt(teamNumber);
                writeSeat(task.partitionId(), own, out);
              });
      return Wire.decode(
              driver.ask(DriverRpc.Desk.TEAMS, request),
              in -> Wire.readList(in, TeamCoordinator::readSeat))
          .stream()
          .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    };
  }

  /** The driver's side. */
  public synchronized byte[] answer(byte[] request) {
    Map<Integer, Rendezvous.Seat> taken = Wire.decode(request, this::takeSeat);
    return Wire.encode(
        out -> {
          out.writeInt(taken.size());
          for (Map.Entry<Integer, Rendezvous.Seat> seat : taken.entrySet()) {
            writeSeat(seat.getKey(), seat.getValue(), out);
          }
        });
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

  private Map<Integer, Rendezvous.Seat> takeSeat(DataInputStream in) throws IOException {
    Map<Integer, Rendezvous.Seat> taken =
        seats.computeIfAbsent(
            new Key(in.readInt(), in.readInt(), in.readInt()), key -> new HashMap<>());
    Map.Entry<Integer, Rendezvous.Seat> seat = readSeat(in);
    taken.put(seat.getKey(), seat.getValue());
    return taken;
  }

  private static void writeSeat(int member, Rendezvous.Seat seat, DataOutput out)
      throws IOException {
    out.writeInt(member);
    out.writeUTF(seat.rank().name());
    out.writeInt(seat.controlRegionId());
  }

  private static Map.Entry<Integer, Rendezvous.Seat> readSeat(DataInput in) throws IOException {
    return Map.entry(in.readInt(), new Rendezvous.Seat(new Rank(in.readUTF()), in.readInt()));
  }
}

package io.weft.spark.shuffle.store;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Lets readers keep a shuffle's output from being freed, so that they can read it in place. A
 * reader leases the whole shuffle and then checks an output's guard; the owner revokes the guard
 * and then looks for leases. So either the reader turns away or the memory waits for it.
 */
final class ShufflePins {

  private record Hold(ObjectId id, List<StoredOutput> waiting) {}

  private final Leases leases;
  private final Map<Integer, Hold> byShuffle = new HashMap<>();

  ShufflePins(Leases leases) {
    this.leases = leases;
  }

  /** What to lease. While output waits for earlier leases to end, new ones are refused. */
  synchronized ObjectId idOf(int shuffleId) {
    return byShuffle
        .computeIfAbsent(
            shuffleId,
            id -> new Hold(leases.publish(Contents.NONE, () -> end(id)), new ArrayList<>()))
        .id();
  }

  synchronized boolean isHeld(int shuffleId) {
    Hold hold = byShuffle.get(shuffleId);
    return hold != null && leases.idleTime(hold.id()).isEmpty();
  }

  /** Turns readers away at once, and frees the outputs when the last lease has ended. */
  void free(int shuffleId, List<StoredOutput> outputs) {
    outputs.forEach(StoredOutput::revoke);
    Hold hold;
    synchronized (this) {
      hold = byShuffle.get(shuffleId);
      if (hold != null) {
        hold.waiting().addAll(outputs);
      }
    }
    if (hold == null) {
      outputs.forEach(StoredOutput::free);
    } else {
      leases.release(hold.id());
    }
  }

  private void end(int shuffleId) {
    Hold hold;
    synchronized (this) {
      hold = requireNonNull(byShuffle.remove(shuffleId));
    }
    hold.waiting().forEach(StoredOutput::free);
  }
}

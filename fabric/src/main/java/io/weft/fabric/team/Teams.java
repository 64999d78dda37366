package io.weft.fabric.team;

import io.weft.fabric.FabricException;
import io.weft.fabric.TeamException;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.Region;
import io.weft.fabric.memory.Daemons;
import io.weft.fabric.rank.CheckedWindows;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Messenger;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** This rank's part in all teams. */
public final class Teams {
  private static final Duration LONGEST_POLL = Duration.ofMillis(100);

  private final Fabric fabric;
  private final ServedAtomics atomics;
  private final CheckedWindows checked;
  private final Lingering lingering;

  /** For streams and for completing futures, since jobs' code must not run on a network thread. */
  private final Executor workers =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          5,
          TimeUnit.SECONDS,
          new java.util.concurrent.SynchronousQueue<>(),
          Daemons.named("weft-team"));

  public Teams(Fabric fabric, Messenger messenger) {
    this.fabric = fabric;
    this.atomics = new ServedAtomics(fabric, messenger);
    this.checked = new CheckedWindows(fabric, messenger);
    this.lingering = new Lingering();
    fabric.onUpkeep(lingering::freeUnused);
    fabric.heap().addEvictor(Heap.Cost.GARBAGE, lingering::freeUnused);
    fabric.addDeviceEvictor(Heap.Cost.GARBAGE, lingering::freeUnused);
  }

  /** Waits for all members. The caller closes the team. */
  public TeamMember join(Invitation invitation) {
    Objects.checkIndex(invitation.rank(), invitation.size());
    Heap heap = fabric.heap();
    Region control;
    try {
      control = heap.commitDedicated(ControlLayout.SIZE);
    } catch (HeapFullException e) {
      throw new FabricException(e.explain(ControlLayout.SIZE), e);
    }
    try {
      Waiter waiter = new Waiter(invitation.timeout(), invitation.checkCancelled());
      List<Rendezvous.Seat> seats = awaitSeats(invitation, control, waiter);
      Members members = new Members(invitation.rank(), seats, fabric, atomics, checked, waiter);
      return new TeamMember(members, fabric, control, lingering, workers);
    } catch (RuntimeException | Error e) {
      // The others may have found this seat, and signal to it.
      control.abandon();
      throw e;
    }
  }

  private List<Rendezvous.Seat> awaitSeats(Invitation invitation, Region control, Waiter waiter) {
    Rendezvous.Seat own = new Rendezvous.Seat(fabric.self().rank(), control.id());
    long start = System.nanoTime();
    while (true) {
      Map<Integer, Rendezvous.Seat> seats = invitation.rendezvous().announce(own);
      List<Integer> missing =
          IntStream.range(0, invitation.size()).filter(m -> !seats.containsKey(m)).boxed().toList();
      if (missing.isEmpty()) {
        return IntStream.range(0, invitation.size()).mapToObj(seats::get).toList();
      }
      if (waiter.hasExpired(start)) {
        String names = missing.stream().map(m -> "member " + m).collect(Collectors.joining(", "));
        throw new TeamException(
            names + " did not join the team within " + waiter.timeoutText(), missing, null);
      }
      long waited = System.nanoTime() - start;
      LockSupport.parkNanos(Math.min(waited / 4, LONGEST_POLL.toNanos()));
    }
  }
}

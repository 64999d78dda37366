package io.weft.fabric.team;

import io.weft.fabric.FabricException;
import io.weft.fabric.TeamException;
import io.weft.fabric.memory.Mapping;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.CheckedWindows;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Peer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** Who is in a team, and how this member gets at their memory. */
final class Members {
  private final int rank;
  private final List<Rendezvous.Seat> seats;
  private final Peer[] peers;
  private final ServedAtomics atomics;
  private final CheckedWindows checked;
  private final Waiter waiter;

  Members(
      int rank,
      List<Rendezvous.Seat> seats,
      Fabric fabric,
      ServedAtomics atomics,
      CheckedWindows checked,
      Waiter waiter) {
    this.checked = checked;
    this.rank = rank;
    this.seats = seats;
    this.atomics = atomics;
    this.waiter = waiter;
    this.peers = new Peer[seats.size()];
    fabric.connect(seats.stream().map(Rendezvous.Seat::rank).distinct().toList());
    for (int member = 0; member < peers.length; member++) {
      try {
        peers[member] = fabric.peer(seats.get(member).rank());
      } catch (FabricException e) {
        throw unreachable(member, e);
      }
    }
  }

  int rank() {
    return rank;
  }

  int size() {
    return seats.size();
  }

  Waiter waiter() {
    return waiter;
  }

  Peer peer(int member) {
    return peers[check(member)];
  }

  int check(int member) {
    if (member < 0 || member >= size()) {
      throw new IndexOutOfBoundsException("a team of " + size() + " has no member " + member);
    }
    return member;
  }

  String name(int member) {
    return "member " + member + " (executor " + seats.get(member).rank() + ")";
  }

  /** The caller closes them. */
  Copy[] openControl() {
    return open(member -> seats.get(member).controlRegionId(), ControlLayout.SIZE);
  }

  /** Every member's region, mapped where it can be. The caller closes them. */
  Copy[] open(java.util.function.IntUnaryOperator regionIds, long size) {
    List<Copy> copies = new ArrayList<>();
    try {
      for (int member = 0; member < peers.length; member++) {
        copies.add(open(member, regionIds.applyAsInt(member), size));
      }
    } catch (RuntimeException | Error e) {
      copies.forEach(Copy::close);
      throw e;
    }
    return copies.toArray(Copy[]::new);
  }

  private Copy open(int member, int regionId, long size) {
    Peer peer = peers[member];
    try {
      return peer.map(regionId, new Mapping.Request(0, size, Mapping.Mode.SHARED))
          .<Copy>map(mapping -> new MappedCopy(mapping, () -> peer.fileOf(regionId)))
          .orElseGet(
              () ->
                  new WindowCopy(
                      checked.of(peer, regionId, peer.open(regionId)), atomics.at(peer, regionId)));
    } catch (FabricException e) {
      throw unreachable(member, e);
    }
  }

  /** Waits for an operation on a member's copy. However this ends, the operation has stopped. */
  <T> T await(int member, CompletableFuture<T> operation) {
    try {
      if (!waiter.untilDone(operation)) {
        throw silent(member);
      }
      return operation.join();
    } catch (CompletionException | CancellationException e) {
      throw unreachable(member, e);
    } finally {
      if (!operation.isDone()) {
        operation.cancel(false);
      }
    }
  }

  TeamException silent(int member) {
    return new TeamException(
        name(member) + " did not answer within " + waiter.timeoutText(), List.of(member), null);
  }

  TeamException unreachable(int member, Throwable failure) {
    Throwable cause =
        failure instanceof CompletionException && failure.getCause() != null
            ? failure.getCause()
            : failure;
    String why =
        cause instanceof RegionGoneException
            ? "it has withdrawn that memory"
            : cause instanceof CancellationException
                ? "the operation was given up"
                : cause.getMessage();
    return new TeamException("cannot reach " + name(member) + ": " + why, List.of(member), cause);
  }
}

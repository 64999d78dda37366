package io.weft.fabric.team;

import io.weft.fabric.TeamException;
import io.weft.fabric.memory.Atomic;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The barrier under every collective. In round r each member signals the one 2^r places after it
 * and waits for the one as far before it, so after log2(size) rounds it has heard from everyone.
 *
 * <p>A signal carries the collective's number, its <em>epoch</em>, and a tag that says which
 * collective it is, so members that call different ones fail instead of misreading each other.
 */
final class Barrier {
  /** The kinds of collective. */
  enum Purpose {
    BARRIER,
    ALL_GATHER,
    BROADCAST,
    ALLOCATE,
    REGISTER
  }

  private static final int PURPOSE_BITS = 3;
  private static final int TAG_BITS = 23;
  private static final int TAG_MASK = (1 << TAG_BITS) - 1;

  private final Members members;
  private final Copy[] control;
  private final Copy own;
  private final MemberStatusPoller statuses;

  private volatile long finished;
  private volatile boolean inCollective;
  private volatile boolean closed;
  private volatile @Nullable RuntimeException failure;

  /** A signal that could not be sent. */
  private volatile @Nullable TeamException undelivered;

  Barrier(Members members, Copy[] control, MemberStatusPoller statuses) {
    this.members = members;
    this.control = control;
    this.own = control[members.rank()];
    this.statuses = statuses;
  }

  @SuppressWarnings("EnumOrdinal") // all members run the same jar
  static int tag(Purpose purpose, int root) {
    return (root << PURPOSE_BITS | purpose.ordinal()) & TAG_MASK;
  }

  /** The epoch of the next meeting. Throws if there can be none. */
  long nextEpoch() {
    requireOpen();
    RuntimeException earlier = failure;
    if (earlier != null) {
      throw new TeamException(
          "an earlier collective failed: " + earlier.getMessage(),
          earlier instanceof TeamException team ? team.members() : List.of(),
          earlier);
    }
    return finished + 1;
  }

  /** For one thread at a time. */
  void meet(int tag) {
    long epoch = nextEpoch();
    publish(epoch - 1, true);
    try {
      int size = members.size();
      for (int round = 0; 1L << round < size; round++) {
        signal((members.rank() + (1 << round)) % size, epoch, round, tag);
        awaitSignal(Math.floorMod(members.rank() - (1 << round), size), epoch, round, tag);
      }
    } catch (RuntimeException e) {
      giveUp(e);
      throw e;
    }
    publish(epoch, false);
  }

  /** This member is out of step for good. The others stop waiting for it. */
  synchronized void giveUp(RuntimeException cause) {
    if (failure == null) {
      failure = cause;
      publish(finished, inCollective);
    }
  }

  synchronized void close() {
    closed = true;
    publish(finished, inCollective);
  }

  void requireOpen() {
    if (closed) {
      throw new IllegalStateException("the team is closed");
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // own memory: complete at once
  private synchronized void publish(long nowFinished, boolean nowInCollective) {
    finished = nowFinished;
    inCollective = nowInCollective;
    own.apply(
        ControlLayout.STATUS,
        Atomic.swap(Status.word(nowFinished, nowInCollective, failure != null, closed)));
  }

  /** Pairs with the read in {@link #awaitSignal}. */
  @SuppressWarnings("FutureReturnValueIgnored") // the failure is handled
  private void signal(int member, long epoch, int round, int tag) {
    CompletableFuture<Long> sent =
        control[member].apply(
            ControlLayout.signal(epoch, round), Atomic.swap(epoch << TAG_BITS | tag));
    if (!sent.isDone() || sent.isCompletedExceptionally()) {
      sent.whenComplete(
          (before, error) -> {
            if (error != null) {
              undelivered = members.unreachable(member, error);
            }
          });
    }
  }

  private void awaitSignal(int sender, long epoch, int round, int tag) {
    long offset = ControlLayout.signal(epoch, round);
    LongSupplier word = () -> members.await(members.rank(), own.apply(offset, Atomic.READ));
    boolean arrived =
        members
            .waiter()
            .until(
                () -> word.getAsLong() >>> TAG_BITS == epoch,
                () ->
                    closed
                        || undelivered != null
                        || statuses.poll().stream().anyMatch(status -> status.blocks(epoch)));
    int theirTag = (int) word.getAsLong() & TAG_MASK;
    requireOpen();
    if (!arrived) {
      throw blame(epoch, sender);
    }
    if (theirTag != tag) {
      throw new TeamException(
          "the members call different collectives: %s is in %s, and %s in %s"
              .formatted(
                  members.name(sender),
                  describe(theirTag),
                  members.name(members.rank()),
                  describe(tag)),
          List.of(sender),
          null);
    }
  }

  /** Names the first causes, not those who only gave up because of them. */
  private TeamException blame(long epoch, int sender) {
    List<Status> all = statuses.pollAfresh();
    Map<Integer, String> faults = new TreeMap<>();
    note(faults, all, s -> s.blocks(epoch) && s.hasDied(), "died or stopped answering");
    note(faults, all, s -> s.blocks(epoch) && !s.gaveUp(), "left the team");
    TeamException unsent = undelivered;
    if (faults.isEmpty() && unsent != null) {
      return unsent;
    }
    String late = "did not come within " + members.waiter().timeoutText();
    if (faults.isEmpty()) {
      boolean othersGaveUp = all.stream().anyMatch(Status::gaveUp);
      note(
          faults,
          all,
          s -> !s.hasReached(epoch) && !s.gaveUp(),
          othersGaveUp ? "has not come" : late);
    }
    if (faults.isEmpty()) {
      note(faults, all, s -> s.blocks(epoch), "gave up after an error of its own");
    }
    if (faults.isEmpty()) {
      faults.put(sender, late);
    }
    String causes =
        faults.entrySet().stream()
            .map(fault -> members.name(fault.getKey()) + " " + fault.getValue())
            .collect(Collectors.joining("; "));
    return new TeamException("a collective failed: " + causes, List.copyOf(faults.keySet()), null);
  }

  private static void note(
      Map<Integer, String> faults, List<Status> all, Predicate<Status> isAtFault, String fault) {
    for (int member = 0; member < all.size(); member++) {
      if (isAtFault.test(all.get(member))) {
        faults.putIfAbsent(member, fault);
      }
    }
  }

  @SuppressWarnings("EnumOrdinal") // all members run the same jar
  private static String describe(int tag) {
    return switch (Purpose.values()[tag & ((1 << PURPOSE_BITS) - 1)]) {
      case BARRIER -> "a barrier";
      case ALL_GATHER -> "an all-gather";
      case BROADCAST -> "a broadcast from member " + (tag >>> PURPOSE_BITS);
      case ALLOCATE -> "an allocation";
      case REGISTER -> "a registration";
    };
  }
}

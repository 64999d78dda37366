package io.weft.fabric.team;

import io.weft.fabric.TeamException;
import io.weft.fabric.memory.Atomic;
import io.weft.fabric.transport.Liveness;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Finds out where the members stand, without ever waiting for one that may be paused. */
final class MemberStatusPoller {
  /** Per member, so that a large team's questions do not swamp the network. */
  private static final long INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

  private static final long FRESH_ANSWER_MILLIS = 1000;

  private final Members members;
  private final Copy[] control;
  private final Status[] known;
  private final Map<Integer, CompletableFuture<Long>> asked = new HashMap<>();
  private long lastAskedNanos;
  private boolean ended;

  MemberStatusPoller(Members members, Copy[] control) {
    this.members = members;
    this.control = control;
    this.known = new Status[control.length];
    Arrays.fill(known, Status.JOINED);
    this.lastAskedNanos = System.nanoTime();
  }

  /** The latest answers, by member. Asks again if they are old. */
  synchronized List<Status> poll() {
    boolean due = System.nanoTime() - lastAskedNanos >= INTERVAL_NANOS * control.length;
    if (due) {
      lastAskedNanos = System.nanoTime();
    }
    for (int member = 0; member < control.length; member++) {
      if (!ended && !known[member].closed()) {
        update(member, due || control[member].isAddressable());
      }
    }
    return List.of(known);
  }

  /**
   * Answers to questions asked from now on, so whatever led to an answer already seen shows too. A
   * member that does not answer soon keeps its last answer.
   */
  List<Status> pollAfresh() {
    CompletableFuture<?>[] answers = askAgain();
    CompletableFuture.allOf(answers)
        .handle((all, error) -> true)
        .completeOnTimeout(false, FRESH_ANSWER_MILLIS, TimeUnit.MILLISECONDS)
        .join();
    return poll();
  }

  /** Keeps the last answers for good, as the control regions are about to be closed. */
  synchronized void end() {
    ended = true;
  }

  /** Asks, and waits for the answer. */
  boolean isPresent(int member) {
    try {
      return !hasDied(member) && !Status.of(members.await(member, ask(member)), false).hasLeft();
    } catch (TeamException noAnswer) {
      return false;
    }
  }

  private synchronized CompletableFuture<?>[] askAgain() {
    asked.clear();
    for (int member = 0; member < control.length; member++) {
      if (!ended && !known[member].closed() && !control[member].isAddressable()) {
        asked.put(member, ask(member));
      }
    }
    return asked.values().toArray(CompletableFuture<?>[]::new);
  }

  private void update(int member, boolean mayAsk) {
    // First, so that a mapped word is the last that a dead member wrote.
    boolean died = hasDied(member);
    CompletableFuture<Long> answer =
        mayAsk ? asked.computeIfAbsent(member, this::ask) : asked.get(member);
    if (answer != null && answer.isDone()) {
      asked.remove(member);
      known[member] =
          answer.isCompletedExceptionally()
              ? known[member].nowGone()
              : Status.of(answer.join(), died);
    }
  }

  private CompletableFuture<Long> ask(int member) {
    return control[member].apply(ControlLayout.STATUS, Atomic.READ);
  }

  private boolean hasDied(int member) {
    return members.peer(member).liveness() == Liveness.ENDED;
  }
}

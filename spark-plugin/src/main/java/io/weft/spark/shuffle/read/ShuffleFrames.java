package io.weft.spark.shuffle.read;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.Garbage;
import io.weft.fabric.memory.Leftovers;
import io.weft.fabric.rank.Rank;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/**
 * All the frames that one task reads. They are copies, so that a reader that stops early or lingers
 * after its task pins nothing, unless it asks to read them in place.
 */
final class ShuffleFrames implements FrameSource {
  private final Owners owners;
  private final int shuffleId;

  private final TaskContext context;
  private final ReadMetrics metrics;
  private final Deque<Leg> legs = new ArrayDeque<>();
  private final Deque<Leg> notYetRequested = new ArrayDeque<>();
  private final List<Runnable> holds = new CopyOnWriteArrayList<>();
  private volatile boolean mayBeMidFrame;
  private @Nullable Wanted last;
  private boolean beganRange;

  ShuffleFrames(
      Owners owners,
      WeftShuffleHandle<?, ?, ?> handle,
      List<List<Wanted>> byOwner,
      TaskContext context,
      ReadMetrics metrics) {
    this.owners = owners;
    this.shuffleId = handle.shuffleId();
    this.context = context;
    this.metrics = metrics;
    List<List<Wanted>> ordered =
        handle.isReadInOrder()
            ? inMapOrder(byOwner)
            : inAnyOrder(byOwner, owners.fabric().self().rank());
    try {
      owners.connect(byOwner.stream().map(wanted -> wanted.get(0).rank()).toList());
    } catch (FabricException e) {
      // Planning meets the same failure, and knows whom to blame.
    }
    context.addTaskCompletionListener((TaskCompletionListener) ended -> endHolds());
    Itinerary itinerary = new Itinerary(owners, handle, context, metrics, holds);
    for (List<Wanted> wanted : ordered) {
      try {
        itinerary.add(wanted);
      } catch (FabricException e) {
        throw fetchFailure(wanted.get(0), e);
      }
    }
    legs.addAll(itinerary.legs());
    legs.stream().filter(Leg::prefetches).forEach(notYetRequested::add);
    for (int i = owners.limits().replies(); i > 0 && !notYetRequested.isEmpty(); i--) {
      requestAnother();
    }
  }

  /** Shuffled, or every task would start on the same owner. Own output first, as on stock Spark. */
  private static List<List<Wanted>> inAnyOrder(List<List<Wanted>> byOwner, Rank self) {
    List<List<Wanted>> ordered = new ArrayList<>(byOwner);
    Collections.shuffle(ordered, ThreadLocalRandom.current());
    ordered.sort(Comparator.comparing(wanted -> !wanted.get(0).rank().equals(self)));
    return ordered;
  }

  /** In stretches of one owner. The order is the same wherever the maps ran. */
  private static List<List<Wanted>> inMapOrder(List<List<Wanted>> byOwner) {
    List<Wanted> all =
        byOwner.stream()
            .flatMap(List::stream)
            .sorted(Comparator.comparingInt(Wanted::mapIndex))
            .toList();
    List<List<Wanted>> stretches = new ArrayList<>();
    for (int start = 0, end = 1; end <= all.size(); end++) {
      if (end == all.size() || !all.get(end).owner().equals(all.get(start).owner())) {
        stretches.add(all.subList(start, end));
        start = end;
      }
    }
    return stretches;
  }

  /** After a task that stopped early, another thread may be in the middle of a frame. */
  private void endHolds() {
    List<Runnable> ends = List.copyOf(holds);
    if (mayBeMidFrame && !ends.isEmpty()) {
      Garbage.whenCollected(this, () -> ends.forEach(Runnable::run));
      Leftovers.add(this, 0);
    } else {
      ends.forEach(Runnable::run);
    }
  }

  private void requestAnother() {
    Leg leg = notYetRequested.poll();
    if (leg != null) {
      leg.prefetch();
    }
  }

  @Override
  @SuppressWarnings("ReferenceEquality") // a leg returns the very objects that it was given
  public boolean next(Frame into) {
    mayBeMidFrame = true;
    for (Leg leg = legs.peek(); leg != null; leg = legs.peek()) {
      if (nextOf(leg, into)) {
        Wanted wanted = leg.current();
        beganRange = wanted != last;
        last = wanted;
        metrics.addFrame(
            leg.path(), leg.isRemote(), into.length(), beganRange ? wanted.blocks() : 0);
        if (into.base() == null) {
          metrics.addInPlace(into.length());
        }
        return true;
      }
      legs.remove();
      if (leg.prefetches()) {
        requestAnother();
      }
    }
    mayBeMidFrame = false;
    metrics.finish();
    return false;
  }

  @Override
  public boolean beganRange() {
    return beganRange;
  }

  private boolean nextOf(Leg leg, Frame into) {
    try {
      return leg.next(into);
    } catch (FabricException e) {
      throw fetchFailure(leg.current(), e);
    }
  }

  /** Makes Spark recompute the owner's output; any other exception would only retry this task. */
  private RuntimeException fetchFailure(Wanted wanted, FabricException cause) {
    // A killed task or a stopping executor must not cost a healthy peer its output.
    context.killTaskIfInterrupted();
    if (context.isCompleted() || owners.fabric().isClosed()) {
      return cause;
    }
    BlockRange range = wanted.range();
    Platform.throwException(
        new FetchFailedException(
            wanted.owner(),
            shuffleId,
            range.mapId(),
            wanted.mapIndex(),
            range.startPartition(),
            "Weft cannot read from executor " + wanted.rank() + ": " + cause.getMessage(),
            cause));
    return cause;
  }
}

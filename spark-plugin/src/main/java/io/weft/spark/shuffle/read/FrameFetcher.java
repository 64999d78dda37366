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
final class FrameFetcher implements FrameSource {
  private final MapOutputClient client;
  private final int shuffleId;

  private final TaskContext context;
  private final ReadMetrics metrics;
  private final Deque<BlockSource> sources = new ArrayDeque<>();
  private final Deque<BlockSource> notYetRequested = new ArrayDeque<>();
  private final List<Runnable> holds = new CopyOnWriteArrayList<>();
  private volatile boolean mayBeMidFrame;
  private @Nullable BlockRequest last;
  private boolean beganRange;

  FrameFetcher(
      MapOutputClient client,
      WeftShuffleHandle<?, ?, ?> handle,
      List<List<BlockRequest>> byOwner,
      TaskContext context,
      ReadMetrics metrics) {
    this.client = client;
    this.shuffleId = handle.shuffleId();
    this.context = context;
    this.metrics = metrics;
    List<List<BlockRequest>> ordered =
        handle.isReadInOrder()
            ? inMapOrder(byOwner)
            : inAnyOrder(byOwner, client.fabric().self().rank());
    try {
      client.connect(byOwner.stream().map(wanted -> wanted.get(0).rank()).toList());
    } catch (FabricException e) {
      // Planning meets the same failure, and knows whom to blame.
    }
    context.addTaskCompletionListener((TaskCompletionListener) ended -> endHolds());
    Itinerary planner = new Itinerary(client, handle, context, metrics, holds);
    for (List<BlockRequest> wanted : ordered) {
      try {
        planner.add(wanted);
      } catch (FabricException e) {
        throw fetchFailure(wanted.get(0), e);
      }
    }
    sources.addAll(planner.sources());
    sources.stream().filter(BlockSource::prefetches).forEach(notYetRequested::add);
    for (int i = client.limits().replies(); i > 0 && !notYetRequested.isEmpty(); i--) {
      requestAnother();
    }
  }

  /** Shuffled, or every task would start on the same owner. Own output first, as on stock Spark. */
  private static List<List<BlockRequest>> inAnyOrder(List<List<BlockRequest>> byOwner, Rank self) {
    List<List<BlockRequest>> ordered = new ArrayList<>(byOwner);
    Collections.shuffle(ordered, ThreadLocalRandom.current());
    ordered.sort(Comparator.comparing(wanted -> !wanted.get(0).rank().equals(self)));
    return ordered;
  }

  /** In stretches of one owner. The order is the same wherever the maps ran. */
  private static List<List<BlockRequest>> inMapOrder(List<List<BlockRequest>> byOwner) {
    List<BlockRequest> all =
        byOwner.stream()
            .flatMap(List::stream)
            .sorted(Comparator.comparingInt(BlockRequest::mapIndex))
            .toList();
    List<List<BlockRequest>> stretches = new ArrayList<>();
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
    BlockSource source = notYetRequested.poll();
    if (source != null) {
      source.prefetch();
    }
  }

  @Override
  @SuppressWarnings("ReferenceEquality") // a leg returns the very objects that it was given
  public boolean next(Frame into) {
    mayBeMidFrame = true;
    for (BlockSource source = sources.peek(); source != null; source = sources.peek()) {
      if (nextOf(source, into)) {
        BlockRequest wanted = source.current();
        beganRange = wanted != last;
        last = wanted;
        metrics.addFrame(
            source.path(), source.isRemote(), into.length(), beganRange ? wanted.blocks() : 0);
        if (into.base() == null) {
          metrics.addInPlace(into.length());
        }
        return true;
      }
      sources.remove();
      if (source.prefetches()) {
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

  private boolean nextOf(BlockSource source, Frame into) {
    try {
      return source.next(into);
    } catch (FabricException e) {
      throw fetchFailure(source.current(), e);
    }
  }

  /** Makes Spark recompute the owner's output; any other exception would only retry this task. */
  private RuntimeException fetchFailure(BlockRequest wanted, FabricException cause) {
    // A killed task or a stopping executor must not cost a healthy peer its output.
    context.killTaskIfInterrupted();
    if (context.isCompleted() || client.fabric().isClosed()) {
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

package io.weft.spark.shuffle.format;

import io.weft.fabric.heap.Guard;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Peer;
import io.weft.spark.columns.DamagedOutputException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;

/**
 * Gets many ranges' frames from a heap across a network. Each step starts all its gets at once, so
 * a haul costs at most four round trips however many blocks it has: the indexes' boundaries, their
 * entries, the frames, and the guards that vouch for all of these.
 */
public final class FrameGatherer {
  private static final int RANGES_AT_ONCE = 128;

  /** A recycled index may name any number. */
  private static final int MOST_FRAMES = 1 << 20;

  /** A range, and where its output lies. */
  public record Source(BlockRange range, HeapLocation location) {}

  /**
   * Frames that lie side by side.
   *
   * @param source counted in the gatherer's list
   * @param framesRead of its range, once these have been
   */
  @SuppressWarnings("ArrayRecordComponent") // never compared
  public record Run(int source, int framesRead, byte[] bytes) {}

  /** A run, which starts at one of its range's entries. */
  private record Place(int source, ByteBuffer entries, int first, FrameIndex.Run run) {}

  private final Peer owner;
  private final List<Source> sources;
  private final Executor steps;
  private final Deque<Place> planned = new ArrayDeque<>();
  private int nextSource;

  /** A step may have to ask the directory, so it runs on {@code steps}. */
  public FrameGatherer(Peer owner, List<Source> sources, Executor steps) {
    this.owner = owner;
    this.sources = sources;
    this.steps = steps;
  }

  /** As {@link #next}, only between hauls. */
  public boolean hasNext() {
    return !planned.isEmpty() || nextSource < sources.size();
  }

  /**
   * About one reply's worth. Fails with {@link OutputMovedException} if any of it is void or
   * damaged.
   */
  public CompletableFuture<List<Run>> next() {
    return CompletableFuture.completedFuture(true)
        .thenComposeAsync(
            start -> planned.isEmpty() ? plan() : CompletableFuture.completedFuture(null), steps)
        .thenComposeAsync(ready -> getFrames(), steps)
        .thenComposeAsync(this::checkGuards, steps)
        .exceptionally(
            failure -> {
              Throwable cause = Objects.requireNonNullElse(failure.getCause(), failure);
              // An index that was recycled under the reader can name anything.
              boolean isVoid =
                  cause instanceof IndexOutOfBoundsException
                      || cause instanceof DamagedOutputException
                      || cause instanceof RegionGoneException;
              throw isVoid ? new OutputMovedException() : new CompletionException(cause);
            });
  }

  private CompletableFuture<Void> plan() {
    int first = nextSource;
    nextSource = Math.min(sources.size(), first + RANGES_AT_ONCE);
    Gets gets = new Gets();
    List<ByteBuffer> boundaries = new ArrayList<>();
    for (Source source : sources.subList(first, nextSource)) {
      FrameIndex.Place index = source.location().index();
      int start = source.range().startPartition();
      int count = source.range().endPartition() - start + 1;
      boundaries.add(
          gets.add(index.regionId(), index.boundary(start), count * FrameIndex.BOUNDARY_LENGTH));
    }
    return gets.all().thenComposeAsync(done -> getEntries(first, boundaries), steps);
  }

  private CompletableFuture<Void> getEntries(int firstSource, List<ByteBuffer> boundaries) {
    Gets gets = new Gets();
    List<ByteBuffer> entries = new ArrayList<>();
    for (ByteBuffer bounds : boundaries) {
      FrameIndex.Place index = sources.get(firstSource + entries.size()).location().index();
      int first = FrameIndex.firstFrame(bounds, 0);
      int end = FrameIndex.firstFrame(bounds, bounds.limit() / FrameIndex.BOUNDARY_LENGTH - 1);
      // No range is empty, so each has a guard to check.
      int count = Objects.checkIndex(end - first - 1, MOST_FRAMES) + 1;
      entries.add(gets.add(index.regionId(), index.entry(first), count * FrameIndex.ENTRY_LENGTH));
    }
    return gets.all()
        .thenRunAsync(
            () -> {
              for (int i = 0; i < entries.size(); i++) {
                planRuns(firstSource + i, entries.get(i));
              }
            },
            steps);
  }

  private void planRuns(int source, ByteBuffer entries) {
    int count = entries.limit() / FrameIndex.ENTRY_LENGTH;
    for (int entry = 0; entry < count; ) {
      FrameIndex.Run run = FrameIndex.run(entries, entry, count, Frame.MAX_LENGTH);
      planned.add(new Place(source, entries, entry, run));
      entry += run.frames();
    }
  }

  private CompletableFuture<List<Run>> getFrames() {
    Gets gets = new Gets();
    List<Run> runs = new ArrayList<>();
    List<Runnable> checks = new ArrayList<>();
    for (int length = 0; length < FetchReply.TARGET_LENGTH && !planned.isEmpty(); ) {
      Place place = planned.remove();
      FrameIndex.Run run = place.run();
      byte[] bytes = new byte[run.length()];
      gets.add(run.regionId(), run.offset(), ByteBuffer.wrap(bytes));
      runs.add(new Run(place.source(), place.first() + run.frames(), bytes));
      checks.add(() -> FrameIndex.verify(place.entries(), place.first(), bytes));
      length += bytes.length;
    }
    return gets.all()
        .thenRunAsync(() -> checks.forEach(Runnable::run), steps)
        .thenApply(done -> runs);
  }

  private CompletableFuture<List<Run>> checkGuards(List<Run> runs) {
    Gets gets = new Gets();
    Map<Guard, ByteBuffer> words = new HashMap<>();
    for (Run run : runs) {
      words.computeIfAbsent(
          sources.get(run.source()).location().guard(),
          guard -> gets.add(guard.regionId(), guard.offset(), Long.BYTES));
    }
    return gets.all()
        .thenApply(
            done -> {
              words.forEach(
                  (guard, word) -> {
                    if (word.order(ByteOrder.LITTLE_ENDIAN).getLong(0) != guard.generation()) {
                      throw new OutputMovedException();
                    }
                  });
              return runs;
            });
  }

  /** Gets that are under way together. */
  private final class Gets {
    private final List<CompletableFuture<Void>> started = new ArrayList<>();

    ByteBuffer add(int regionId, long offset, int length) {
      return add(regionId, offset, ByteBuffer.allocate(length));
    }

    ByteBuffer add(int regionId, long offset, ByteBuffer target) {
      Window window = owner.window(regionId);
      if (!owner.routeTo(regionId).transport().equals(owner.transport())) {
        // As on a device, or not registered. The owner sends such frames in bulk, and compressed.
        throw new OutputMovedException();
      }
      started.add(window.getAsync(offset, target));
      return target;
    }

    CompletableFuture<Void> all() {
      return CompletableFuture.allOf(started.toArray(CompletableFuture<?>[]::new));
    }
  }
}

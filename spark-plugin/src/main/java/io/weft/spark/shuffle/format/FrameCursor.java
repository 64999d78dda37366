package io.weft.spark.shuffle.format;

import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.rank.Peer;
import io.weft.spark.columns.DamagedOutputException;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.function.BooleanSupplier;

/** Walks the frames of a block range, in a heap, through the index. */
public final class FrameCursor {
  private static final int ENTRIES_AT_ONCE = 256;

  private final Peer owner;
  private final HeapLocation location;
  private final BooleanSupplier holds;
  private final FrameIndex.Place index;
  private final int first;
  private final int end;
  private final ByteBuffer entries;
  private int next;
  private int entriesStart;
  private int entriesEnd;
  private int lastRegionId;

  /**
   * While the reader {@code holds} the shuffle, frames that are mapped are borrowed, not copied.
   */
  public FrameCursor(Peer owner, HeapLocation location, BlockRange range, BooleanSupplier holds) {
    this.index = location.index();
    Objects.checkFromToIndex(range.startPartition(), range.endPartition(), index.partitions());
    this.owner = owner;
    this.location = location;
    this.holds = holds;
    boolean adjacent = range.endPartition() == range.startPartition() + 1;
    ByteBuffer boundaries = ByteBuffer.allocate(2 * FrameIndex.BOUNDARY_LENGTH);
    if (!adjacent) {
      location.get(
          owner,
          index.regionId(),
          index.boundary(range.endPartition()),
          boundaries.position(FrameIndex.BOUNDARY_LENGTH));
      boundaries.flip();
    }
    location.get(owner, index.regionId(), index.boundary(range.startPartition()), boundaries);
    this.first = FrameIndex.firstFrame(boundaries.clear(), 0);
    this.end = FrameIndex.firstFrame(boundaries, 1);
    if (range.skippedFrames() < 0 || range.skippedFrames() > end - first) {
      throw new DamagedOutputException(
          "cannot resume at frame " + range.skippedFrames() + " of " + (end - first));
    }
    this.next = first + range.skippedFrames();
    this.entries =
        ByteBuffer.allocate(Math.min(ENTRIES_AT_ONCE, end - next) * FrameIndex.ENTRY_LENGTH);
  }

  /** How many of the range's frames lie behind, for {@link BlockRange#resumedAt}. */
  public int framesRead() {
    return next - first;
  }

  /** Where the last frame lay. */
  public int lastRegionId() {
    return lastRegionId;
  }

  public int framesLeft() {
    return end - next;
  }

  /** Gets the next frame. Returns false at the end. */
  public boolean nextFrame(Frame into) {
    return next(into, 0);
  }

  /** Like {@link #nextFrame}, but takes small frames that lie side by side in one copy. */
  public boolean nextRun(Frame into) {
    return next(into, Frame.MAX_LENGTH);
  }

  private boolean next(Frame into, int longestRun) {
    if (next == end) {
      return false;
    }
    if (next >= entriesEnd) {
      int count = Math.min(ENTRIES_AT_ONCE, end - next);
      location.get(
          owner,
          index.regionId(),
          index.entry(next),
          entries.limit(count * FrameIndex.ENTRY_LENGTH));
      entriesStart = next;
      entriesEnd = next + count;
    }
    FrameIndex.Run run =
        FrameIndex.run(entries, next - entriesStart, entriesEnd - entriesStart, longestRun);
    if (holds.getAsBoolean()
        && owner.isIntact(location.guard())
        && owner.window(run.regionId()) instanceof HostWindow mapped) {
      into.borrow(mapped, run.offset(), run.length());
    } else {
      location.get(owner, run.regionId(), run.offset(), into.reset(run.length()));
    }
    next += run.frames();
    lastRegionId = run.regionId();
    return true;
  }
}

package io.weft.spark.shuffle.format;

import io.weft.spark.columns.DamagedOutputException;
import java.nio.ByteBuffer;
import java.util.Objects;

/** Walks the frames of a block range, through the index, wherever they are stored. */
public final class FrameCursor {
  private static final int ENTRIES_AT_ONCE = 256;

  private final OutputBytes bytes;
  private final FrameIndex.Place index;
  private final int first;
  private final int end;
  private final ByteBuffer entries;
  private int next;
  private int entriesStart;
  private int entriesEnd;
  private int lastRegionId;

  public FrameCursor(OutputBytes bytes, FrameIndex.Place index, BlockRange range) {
    Objects.checkFromToIndex(range.startPartition(), range.endPartition(), index.partitions());
    this.bytes = bytes;
    this.index = index;
    boolean adjacent = range.endPartition() == range.startPartition() + 1;
    ByteBuffer boundaries = ByteBuffer.allocate(2 * FrameIndex.BOUNDARY_LENGTH);
    if (!adjacent) {
      bytes.get(
          index.regionId(),
          index.boundary(range.endPartition()),
          boundaries.position(FrameIndex.BOUNDARY_LENGTH));
      boundaries.flip();
    }
    bytes.get(index.regionId(), index.boundary(range.startPartition()), boundaries);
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

  /** Copies the next frame as it is stored. Returns false at the end. */
  public boolean nextFrame(Frame into) {
    return next(into, 0);
  }

  /** As {@link #nextFrame}, but unpacked if it is stored packed. */
  public boolean nextUnpacked(FramePacker packer, Frame scratch, Frame into) {
    boolean more = nextFrame(bytes.isPacked() ? scratch : into);
    if (more && bytes.isPacked()) {
      packer.unpack(scratch.buffer(), into);
    }
    return more;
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
      bytes.get(
          index.regionId(), index.entry(next), entries.limit(count * FrameIndex.ENTRY_LENGTH));
      entriesStart = next;
      entriesEnd = next + count;
    }
    FrameIndex.Run run =
        FrameIndex.run(entries, next - entriesStart, entriesEnd - entriesStart, longestRun);
    bytes.get(run.regionId(), run.offset(), run.length(), into);
    next += run.frames();
    lastRegionId = run.regionId();
    return true;
  }
}

package io.weft.spark.shuffle.format;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Asks an owner for as many frames of these ranges, in order, as fit in one {@link FetchReply}.
 *
 * <pre>
 * | shuffle: 4 |
 * | map: 8 | start partition: 4 | end partition: 4 | skipped frames: 4 |      per range
 * </pre>
 */
public record FetchRequest(int shuffleId, List<BlockRange> ranges) {
  private static final int RANGE_LENGTH = Long.BYTES + 3 * Integer.BYTES;

  public ByteBuffer encode() {
    ByteBuffer out =
        ByteBuffer.allocate(Integer.BYTES + ranges.size() * RANGE_LENGTH).putInt(shuffleId);
    for (BlockRange range : ranges) {
      out.putLong(range.mapId())
          .putInt(range.startPartition())
          .putInt(range.endPartition())
          .putInt(range.skippedFrames());
    }
    return out.flip();
  }

  public static FetchRequest decode(ByteBuffer in) {
    int shuffleId = in.getInt();
    List<BlockRange> ranges = new ArrayList<>();
    while (in.hasRemaining()) {
      ranges.add(new BlockRange(in.getLong(), in.getInt(), in.getInt(), in.getInt()));
    }
    return new FetchRequest(shuffleId, ranges);
  }
}

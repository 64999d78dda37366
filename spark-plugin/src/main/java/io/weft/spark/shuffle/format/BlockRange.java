package io.weft.spark.shuffle.format;

/**
 * Consecutive blocks of one map task's output.
 *
 * @param endPartition exclusive
 * @param skippedFrames how many of the range's frames were read already
 */
public record BlockRange(long mapId, int startPartition, int endPartition, int skippedFrames) {
  public static BlockRange of(long mapId, int partition) {
    return new BlockRange(mapId, partition, partition + 1, 0);
  }

  /** The same blocks, resumed after their first {@code frames} frames. */
  public BlockRange resumedAt(int frames) {
    return new BlockRange(mapId, startPartition, endPartition, frames);
  }
}

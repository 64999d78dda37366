package io.weft.spark.shuffle.store;

import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.HeapLocation;
import java.util.List;

/**
 * One map task's complete output in the heap. It never changes.
 *
 * @param length of all frames together
 */
public record StoredOutput(Fabric fabric, HeapLocation location, List<Block> blocks, long length) {
  public FrameCursor frames(BlockRange range) {
    return new FrameCursor(fabric.self(), location, range, () -> false);
  }

  /** Whether moving it to disk frees more of that heap than its index, which is its last block. */
  boolean isWorthSpillingFrom(Tier tier) {
    return blocks.subList(0, Math.max(1, blocks.size() - 1)).stream()
        .anyMatch(block -> block.tier() == tier);
  }

  /** Turns away readers that get the output by themselves. */
  void revoke() {
    fabric.guards().revoke(location.guard());
  }

  /** Freeing twice is harmless. */
  void free() {
    // In this order, a reader that copies recycled space finds out.
    revoke();
    blocks.forEach(Block::free);
  }
}

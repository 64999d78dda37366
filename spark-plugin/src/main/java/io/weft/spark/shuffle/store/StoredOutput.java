package io.weft.spark.shuffle.store;

import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.FileLocation;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.FrameIndex;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.OutputBytes;
import io.weft.spark.shuffle.format.OutputLocation;
import java.util.List;
import java.util.function.BiConsumer;

/** One map task's complete output. It never changes, but it can move from the heap to a file. */
public sealed interface StoredOutput {
  OutputLocation location();

  default FrameIndex.Place index() {
    return location().index();
  }

  /** The caller closes the result. */
  OutputBytes open();

  /** Frame for frame, because readers resume by counting them. Each is valid during its call. */
  default void forEachFrame(FramePacker packer, BiConsumer<Integer, Frame> target) {
    Frame stored = new Frame();
    Frame frame = new Frame();
    try (OutputBytes bytes = open()) {
      for (int partition = 0; partition < index().partitions(); partition++) {
        FrameCursor cursor = new FrameCursor(bytes, index(), BlockRange.of(0, partition));
        while (cursor.nextUnpacked(packer, stored, frame)) {
          target.accept(partition, frame);
        }
      }
    }
  }

  /** Turns away readers that get the output by themselves. */
  default void revoke() {}

  /** Freeing twice is harmless. */
  void free();

  /**
   * Output in the heap.
   *
   * @param length of all frames together
   */
  record InHeap(Fabric fabric, HeapLocation location, List<Block> blocks, long length)
      implements StoredOutput {
    /**
     * Whether moving it to disk frees more of that heap than its index, which is its last block.
     */
    boolean isWorthSpillingFrom(Tier tier) {
      return blocks.subList(0, Math.max(1, blocks.size() - 1)).stream()
          .anyMatch(block -> block.tier() == tier);
    }

    @Override
    public OutputBytes open() {
      return location.bytesAt(fabric.self());
    }

    @Override
    public void revoke() {
      fabric.guards().revoke(location.guard());
    }

    @Override
    public void free() {
      // In this order, a reader that copies recycled space finds out.
      revoke();
      blocks.forEach(Block::free);
    }
  }

  /** Output in a file. */
  record OnDisk(FileLocation location) implements StoredOutput {
    @Override
    public OutputBytes open() {
      return location.open();
    }

    @Override
    public void free() {
      // Spark removes its local folders at exit, with anything that is left.
      location.file().delete();
    }
  }
}

package io.weft.spark.shuffle.format;

import io.weft.fabric.heap.Guard;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.Peer;
import java.nio.ByteBuffer;

/** All that a reader needs to get a map output from its owner's heap with no further help. */
public record HeapLocation(Guard guard, FrameIndex.Place index) {
  /** Every get is checked against the guard before anything looks at its bytes. */
  public OutputBytes bytesAt(Peer owner) {
    return new OutputBytes() {
      @Override
      public void get(int regionId, long offset, ByteBuffer target) {
        try {
          owner.window(regionId).get(offset, target);
          if (owner.isIntact(guard)) {
            return;
          }
        } catch (RegionGoneException e) {
          // Retired after the output left it.
        }
        throw new OutputMovedException();
      }

      @Override
      public boolean isPacked() {
        return false;
      }
    };
  }
}

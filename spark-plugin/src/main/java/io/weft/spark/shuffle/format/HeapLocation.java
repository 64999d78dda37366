package io.weft.spark.shuffle.format;

import io.weft.fabric.heap.Guard;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.Peer;
import java.nio.ByteBuffer;

/** Where a map output lies in its owner's heap. */
public record HeapLocation(Guard guard, FrameIndex.Place index) {
  /** Fills {@code target}, and checks the guard before anything looks at its bytes. */
  public void get(Peer owner, int regionId, long offset, ByteBuffer target) {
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
}

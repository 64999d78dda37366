package io.weft.spark.shuffle.format;

import io.weft.fabric.heap.Guard;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.Peer;
import java.nio.ByteBuffer;
import java.util.function.BooleanSupplier;

/** Where a map output lies in its owner's heap. */
public record HeapLocation(Guard guard, FrameIndex.Place index) implements OutputLocation {
  /** Every get is checked against the guard before anything looks at its bytes. */
  public OutputBytes bytesAt(Peer owner) {
    return bytesAt(owner, () -> false);
  }

  /**
   * While the reader {@code holds} the shuffle, frames that are mapped are borrowed, not copied.
   */
  public OutputBytes bytesAt(Peer owner, BooleanSupplier holds) {
    return new OutputBytes() {
      @Override
      public void get(int regionId, long offset, int length, Frame into) {
        if (holds.getAsBoolean()
            && owner.isIntact(guard)
            && owner.window(regionId) instanceof HostWindow mapped) {
          into.borrow(mapped, offset, length);
        } else {
          get(regionId, offset, into.reset(length));
        }
      }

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

package io.weft.spark.shuffle.read;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Peer;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.OutputMovedException;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Frames that the reader gets from the owner's heap by itself, for as long as they stay there. */
final class DirectLeg implements Leg {
  private final Owners owners;
  private final Peer owner;
  private final int shuffleId;
  private final Wanted wanted;
  private final HeapLocation location;
  private final BooleanSupplier holds;
  private final ReadMetrics metrics;
  private @Nullable FrameCursor cursor;
  private @Nullable ServedLeg remainder;

  DirectLeg(
      Owners owners,
      Peer owner,
      int shuffleId,
      Wanted wanted,
      HeapLocation location,
      BooleanSupplier holds,
      ReadMetrics metrics) {
    this.owners = owners;
    this.owner = owner;
    this.shuffleId = shuffleId;
    this.wanted = wanted;
    this.location = location;
    this.holds = holds;
    this.metrics = metrics;
  }

  @Override
  public boolean next(Frame into) {
    if (remainder == null) {
      try {
        if (cursor == null) {
          cursor =
              new FrameCursor(location.bytesAt(owner, holds), location.index(), wanted.range());
        }
        return cursor.nextRun(into);
      } catch (FabricException e) {
        return resumeServed(into, e);
      }
    }
    return remainder.next(into);
  }

  /** The owner serves the rest; if it has died, that fails in its turn. */
  private boolean resumeServed(Frame into, FabricException cause) {
    owners.noteMoved(shuffleId, wanted.range().mapId());
    int framesRead = cursor == null ? 0 : cursor.framesRead();
    remainder = new ServedLeg(owners, owner, shuffleId, List.of(wanted), framesRead, metrics);
    boolean more = remainder.next(into);
    if (!(cause instanceof OutputMovedException)) {
      owners.reportFailedGet(owner, cause);
    }
    return more;
  }

  @Override
  public Wanted current() {
    return wanted;
  }

  @Override
  public String path() {
    return remainder == null ? owner.transport().name() : remainder.path();
  }

  @Override
  public boolean isRemote() {
    return remainder != null && remainder.isRemote();
  }
}

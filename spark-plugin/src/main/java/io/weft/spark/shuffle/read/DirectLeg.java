package io.weft.spark.shuffle.read;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Route;
import io.weft.fabric.transport.Transport;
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
  private Transport carrier;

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
    this.carrier = owner.transport();
  }

  @Override
  public boolean next(Frame into) {
    if (remainder == null) {
      try {
        if (cursor == null) {
          cursor =
              new FrameCursor(location.bytesAt(owner, holds), location.index(), wanted.range());
        }
        boolean more = cursor.nextRun(into);
        if (more) {
          noteRoute(owner.routeTo(cursor.lastRegionId()));
        }
        return more;
      } catch (FabricException e) {
        return resumeServed(into, e);
      }
    }
    return remainder.next(into);
  }

  /** Frames on a device take another way than their index. */
  private void noteRoute(Route route) {
    if (!route.transport().equals(carrier)) {
      carrier = route.transport();
      if (!carrier.isOneSided()) {
        owners.reportDetour(owner, route);
      }
    }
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
    return remainder == null ? carrier.name() : remainder.path();
  }

  @Override
  public boolean isRemote() {
    return remainder != null
        ? remainder.isRemote()
        : !carrier.isOneSided() && !owners.isSelf(owner);
  }
}

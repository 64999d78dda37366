package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Route;
import io.weft.fabric.transport.Transport;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.HeapLocation;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Frames that the reader gets from the owner's heap by itself, for as long as they stay there. */
final class HeapBlockSource implements BlockSource.FromHeap {
  private final MapOutputClient client;
  private final Peer owner;

  private final BlockRequest wanted;
  private final HeapLocation location;
  private final BooleanSupplier holds;

  private @Nullable FrameCursor cursor;

  private Transport carrier;
  private long bytesRead;

  HeapBlockSource(
      MapOutputClient client,
      Peer owner,
      BlockRequest wanted,
      HeapLocation location,
      BooleanSupplier holds) {
    this.client = client;
    this.owner = owner;

    this.wanted = wanted;
    this.location = location;
    this.holds = holds;

    this.carrier = owner.transport();
  }

  @Override
  public boolean next(Frame into) {
    if (cursor == null) {
      cursor = new FrameCursor(owner, location, wanted.range(), holds);
    }
    boolean more = cursor.nextRun(into);
    if (more) {
      bytesRead += into.length();
      noteRoute(owner.routeTo(cursor.lastRegionId()));
    }
    return more;
  }

  /** Frames on a device take another way than their index. */
  private void noteRoute(Route route) {
    if (!route.transport().equals(carrier)) {
      carrier = route.transport();
      if (!carrier.isOneSided()) {
        client.context().fallbacks().slowerRoute(owner, route);
      }
    }
  }

  @Override
  public Peer owner() {
    return owner;
  }

  @Override
  public RemainingBlocks rest() {
    return new RemainingBlocks(
        List.of(wanted), cursor == null ? 0 : cursor.framesRead(), bytesRead);
  }

  @Override
  public BlockRequest current() {
    return wanted;
  }

  @Override
  public String path() {
    return carrier.name();
  }

  @Override
  public boolean isRemote() {
    return carrier.crossesNetwork() && !client.isSelf(owner);
  }
}

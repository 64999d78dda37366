package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Peer;
import io.weft.spark.report.ShuffleCounters;
import io.weft.spark.shuffle.format.FileLocation;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameCursor;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.OutputBytes;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Frames that the reader takes from the file of an owner on its own host. */
final class DiskBlockSource implements BlockSource.Direct {
  private final FramePacker packer;
  private final Peer owner;
  private final BlockRequest wanted;
  private final FileLocation location;

  /** The task's sources take turns with it. */
  private final Frame packed;

  private volatile @Nullable OutputBytes file;
  private @Nullable FrameCursor cursor;
  private int framesRead;
  private long bytesRead;

  DiskBlockSource(
      FramePacker packer, Peer owner, BlockRequest wanted, FileLocation location, Frame packed) {
    this.packer = packer;
    this.owner = owner;
    this.wanted = wanted;
    this.location = location;
    this.packed = packed;
  }

  @Override
  public boolean next(Frame into) {
    if (cursor == null) {
      OutputBytes opened = location.open();
      file = opened;
      cursor = new FrameCursor(opened, location.index(), wanted.range());
    }
    boolean more = cursor.nextUnpacked(packer, packed, into);
    if (more) {
      // Only now, since the cursor has also passed a frame that turns out to be damaged.
      framesRead++;
      bytesRead += into.length();
    }
    return more;
  }

  @Override
  public void close() {
    Optional.ofNullable(file).ifPresent(OutputBytes::close);
  }

  @Override
  public Peer owner() {
    return owner;
  }

  @Override
  public RemainingBlocks rest() {
    return new RemainingBlocks(List.of(wanted), framesRead, bytesRead);
  }

  @Override
  public BlockRequest current() {
    return wanted;
  }

  @Override
  public String path() {
    return ShuffleCounters.DISK;
  }

  @Override
  public boolean isRemote() {
    return false;
  }
}

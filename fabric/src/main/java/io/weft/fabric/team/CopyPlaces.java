package io.weft.fabric.team;

import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.device.DeviceRegion;
import io.weft.fabric.transport.MappableFile;
import java.util.Optional;

/**
 * Where the copies of a symmetric buffer lie, for a process that works for a member but is no rank.
 */
public final class CopyPlaces {
  private final TeamBuffer buffer;

  public CopyPlaces(SymmetricBuffer buffer) {
    this.buffer = (TeamBuffer) buffer;
  }

  /** The copy starts where the region does. */
  public Optional<MappableFile> fileOf(int member) {
    return buffer.copyOf(member).file();
  }

  public Optional<DeviceRegion.Place> onDevice(int member) {
    return buffer.copyOf(member).onDevice().flatMap(window -> window.placeOf(0));
  }
}

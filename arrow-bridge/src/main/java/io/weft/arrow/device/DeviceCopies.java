package io.weft.arrow.device;

import io.weft.arrow.format.BatchLayout;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.DeviceWindow;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.memory.Window;
import io.weft.fabric.share.Replicas;
import io.weft.fabric.share.SharedMemory;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * Opens shared batches on a GPU: in place if they lie there, and otherwise as that GPU's one copy.
 */
public final class DeviceCopies implements Replicas.Maker {
  private static final Duration LONGEST_IDLE = Duration.ofSeconds(10);

  private final SharedMemory memory;
  private final LocalDevice device;

  public DeviceCopies(SharedMemory memory, LocalDevice device) {
    this.memory = memory;
    this.device = device;
  }

  /** The caller closes the result. */
  public DeviceColumns.Use open(ObjectId id) {
    try (Lease lease = memory.leases().take(id)) {
      return inPlace(lease)
          .or(() -> memory.replicas().lease(id, lease, this).flatMap(this::inPlaceAndClose))
          .orElseGet(() -> fetch(lease));
    }
  }

  @Override
  public String domain() {
    return device.memory().domain();
  }

  @Override
  public Duration longestIdle() {
    return LONGEST_IDLE;
  }

  @Override
  public ObjectId copy(Lease original) {
    memory.copies().trimOnDevice(device.heap(), device.memory().shuffleCapacity());
    DeviceColumns.Use copy = fetch(original);
    return memory
        .copies()
        .publishOnDevice(
            new Contents(original.contents().description(), copy.columns().extents().orElseThrow()),
            copy::close);
  }

  private Optional<DeviceColumns.Use> inPlaceAndClose(Lease lease) {
    try (lease) {
      return inPlace(lease);
    }
  }

  private Optional<DeviceColumns.Use> inPlace(Lease lease) {
    BatchLayout layout = layoutOf(lease);
    List<Extent> extents = lease.contents().extents().subList(0, layout.bufferLengths().size());
    // A device batch is one block.
    Optional<Window> region =
        extents.stream().filter(extent -> extent.length() > 0).findFirst().map(lease::regionOf);
    if (region.isEmpty()) {
      return Optional.of(fetch(lease));
    }
    if (!(region.get() instanceof DeviceWindow window && window.isOn(device.gpu()))) {
      return Optional.empty();
    }
    DeviceSpan whole = new DeviceSpan(window.readOnly(lease.retain()::close));
    return Optional.of(
        DeviceColumns.over(
            layout,
            device,
            extents.stream().map(extent -> whole.slice(extent.offset(), extent.length())).toList(),
            whole::close));
  }

  private DeviceColumns.Use fetch(Lease lease) {
    DeviceColumns.Use copy =
        DeviceColumns.allocate(
            layoutOf(lease),
            device,
            (number, target) -> {
              Extent extent = lease.contents().extents().get(number);
              return target.getFrom(lease.regionOf(extent), extent.offset());
            });
    try {
      lease.verifyReads();
      return copy;
    } catch (RuntimeException e) {
      copy.close();
      throw e;
    }
  }

  private static BatchLayout layoutOf(Lease lease) {
    BatchLayout layout = BatchLayout.fromBytes(lease.contents().description());
    DeviceTypes.requireSupported(layout.schema().getFields());
    return layout;
  }
}

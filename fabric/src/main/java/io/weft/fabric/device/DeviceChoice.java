package io.weft.fabric.device;

import io.weft.fabric.transport.UnreachableException;
import io.weft.nativeloader.gpu.GpuDriver;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Finds the device that a cluster manager's address means. */
public final class DeviceChoice {
  private DeviceChoice() {}

  /**
   * The device for a UUID, a PCIe address or an index. An index counts the visible devices, as
   * Spark's own distributor, RAPIDS and PyTorch read it. Only one beyond those is taken for the
   * host's.
   *
   * @param visibleList the driver's visibility variable, if it is set
   */
  public static GpuDriver.Info of(
      String address, List<GpuDriver.Info> visible, @Nullable String visibleList)
      throws UnreachableException {
    return find(address.strip().toLowerCase(Locale.ROOT), visible, visibleList)
        .orElseThrow(
            () ->
                new UnreachableException(
                    "it was assigned the device '%s', but sees only %s"
                        .formatted(
                            address, visible.stream().map(GpuDriver.Info::pciAddress).toList())));
  }

  /** Tools differ in how many digits they give the domain, and some leave it out. */
  public static boolean samePciAddress(String one, String other) {
    return withoutPadding(one).equalsIgnoreCase(withoutPadding(other));
  }

  private static Optional<GpuDriver.Info> find(
      String address, List<GpuDriver.Info> visible, @Nullable String visibleList) {
    if (!address.matches("\\d{1,9}")) {
      String uuid = address.replaceFirst("^(gpu|mig)-", "");
      return visible.stream()
          .filter(
              device -> device.uuid().equals(uuid) || samePciAddress(device.pciAddress(), address))
          .findFirst();
    }
    int index = Integer.parseInt(address);
    if (index >= visible.size() && visibleList != null && visibleList.matches("[\\d, ]+")) {
      index = Arrays.asList(visibleList.replace(" ", "").split(",", -1)).indexOf(address);
    } else if (visible.size() == 1) {
      // A container that was given one device sees no other, whatever its index on the host.
      index = 0;
    }
    return index >= 0 && index < visible.size()
        ? Optional.of(visible.get(index))
        : Optional.empty();
  }

  private static String withoutPadding(String address) {
    return address.chars().filter(c -> c == ':').count() == 2
        ? address.replaceFirst("^0*:?", "")
        : address;
  }
}

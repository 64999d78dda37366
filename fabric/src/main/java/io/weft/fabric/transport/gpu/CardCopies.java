package io.weft.fabric.transport.gpu;

import io.weft.fabric.device.DeviceWindow;
import io.weft.fabric.device.DmaCopier;
import io.weft.fabric.device.Gpu;
import io.weft.nativeloader.doca.DmaEngine;
import io.weft.nativeloader.doca.Doca;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Has a network card copy between the host and a GPU's regions. */
final class CardCopies {
  private final Doca doca;
  private final String nic;
  private final Gpu gpu;
  private final Set<DmaCopier> copiers = ConcurrentHashMap.newKeySet();
  private volatile boolean failed;

  /** {@code nic} is a PCIe address. */
  CardCopies(Doca doca, String nic, Gpu gpu) {
    this.doca = doca;
    this.nic = nic;
    this.gpu = gpu;
  }

  /** If this throws, it has not run {@code closed} and never will. */
  DeviceWindow window(GpuRegion region, Runnable closed) {
    DmaCopier copier =
        new DmaCopier(doca, nic, gpu, new DmaEngine.Range(region.address(), region.size()));
    copiers.add(copier);
    return region.window(
        copier,
        () -> {
          if (copier.hasFailed()) {
            failed = true;
          }
          copiers.remove(copier);
          copier.close();
          closed.run();
        });
  }

  boolean hasFailed() {
    return copiers.stream().anyMatch(DmaCopier::hasFailed) || failed;
  }
}

package io.weft.fabric.transport.gpu;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.DeviceChoice;
import io.weft.fabric.device.DeviceWindow;
import io.weft.fabric.device.Gpu;
import io.weft.fabric.device.GpuMemory;
import io.weft.fabric.memory.Sizes;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.DeviceMemory;
import io.weft.fabric.transport.Hosts;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.NativeLibraryException;
import io.weft.nativeloader.doca.Doca;
import io.weft.nativeloader.gpu.Cuda;
import io.weft.nativeloader.gpu.GpuDriver;
import io.weft.nativeloader.gpu.Hip;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Device memory between the processes of one host, by CUDA's or HIP's IPC handles. A peer opens a
 * rank's whole slab once, and copies at its base plus a region's offset.
 */
public final class GpuTransport implements Transport, GpuMemory {
  /** The transports that this class is. */
  public static final List<String> NAMES = List.of(Cuda.NAME, Hip.NAME);

  /** What {@link Trouble} calls the DMA engine. */
  public static final String DOCA = "doca";

  /** Hears why a back end is not used, every time that it would have been. It may throw. */
  @FunctionalInterface
  public interface Trouble {
    void report(String backEnd, String reason);
  }

  /**
   * How to start.
   *
   * @param assigned the cluster manager's address for the device; empty for the first one
   * @param size of the heap; empty for the default
   * @param docaNics by the PCIe address of the GPU that each is to copy for
   */
  public record Options(
      Optional<String> assigned,
      Optional<Long> size,
      Map<String, String> docaNics,
      Trouble trouble) {}

  /** Device memory as another process finds it: an IPC handle in hex, and an offset. */
  public record IpcPlace(String handle, long offset) {}

  private final LibraryLoader loader;
  private final GpuDriver driver;
  private final GpuDriver.Info device;
  private final Options options;
  private final String bootId;
  private @Nullable OwnSlab slab;
  private @Nullable String failure;
  private @Nullable String docaFailure;
  private boolean closed;

  private GpuTransport(
      LibraryLoader loader, GpuDriver driver, GpuDriver.Info device, Options options)
      throws IOException {
    this.loader = loader;
    this.driver = driver;
    this.device = device;
    this.options = options;
    this.bootId = Hosts.bootId();
  }

  /** Finds the library and the device, and makes no context yet. */
  public static GpuTransport start(String name, LibraryLoader loader, Options options)
      throws UnreachableException {
    try {
      GpuDriver driver = name.equals(Cuda.NAME) ? Cuda.load(loader) : Hip.load(loader);
      List<GpuDriver.Info> devices = devicesOf(driver);
      GpuDriver.Info device =
          options.assigned().isEmpty()
              ? devices.get(0)
              : DeviceChoice.of(
                  options.assigned().get(), devices, System.getenv(driver.visibilityVariable()));
      return new GpuTransport(loader, driver, device, options);
    } catch (NativeLibraryException | IOException e) {
      throw new UnreachableException(String.valueOf(e.getMessage()), e);
    }
  }

  /** Completes the sentence "To change that, ...", for one of {@link #NAMES} or {@link #DOCA}. */
  public static String remedy(String backEnd) {
    return switch (backEnd) {
      case Cuda.NAME ->
          "use a host with a working NVIDIA GPU, and its driver's "
              + Cuda.LIBRARY
              + " on the library path";
      case Hip.NAME ->
          "use a host with a working AMD GPU, and ROCm's libamdhip64 on the library path";
      default ->
          "install DOCA 3 with GPUNetIO on the library path, and give the PCIe addresses of the GPU and of a card that has a DMA engine";
    };
  }

  /** Other libraries want the device's memory too, and so may other executors. */
  public static long defaultSize(long totalBytes, long freeBytes) {
    return Math.min(totalBytes / 8, freeBytes / 4);
  }

  /** For an address in some rank's device heap, while this process has that open. */
  public static IpcPlace locate(long address) {
    return Slabs.locate(address);
  }

  /** The library, its version and the device. */
  public String describe() {
    return "%s; %s at %s with %s"
        .formatted(
            driver.describe(),
            device.model(),
            device.pciAddress(),
            Sizes.format(device.totalBytes()));
  }

  @Override
  public String name() {
    return driver.name();
  }

  @Override
  public boolean isOneSided() {
    return true;
  }

  @Override
  public String contact() {
    return bootId + " " + device.identity();
  }

  @Override
  public Optional<DeviceMemory> deviceMemory() {
    return Optional.of(this);
  }

  @Override
  public Gpu gpu() {
    return usable().gpu();
  }

  @Override
  public long zeros() {
    return usable().zeros();
  }

  @Override
  public long capacity() {
    return usable().capacity();
  }

  @Override
  public Window commit(long size) {
    return usable().commit(size);
  }

  @Override
  public synchronized void abandon(Window memory) {
    requireNonNull(slab).abandon(memory);
  }

  @Override
  public synchronized boolean isOpen() {
    return slab != null && !closed && slab.failure().isEmpty();
  }

  @Override
  public synchronized Optional<Export> export(int regionId, Window memory) {
    return Optional.ofNullable(slab)
        .flatMap(own -> own.keyOf(memory))
        .map(key -> new Export(key, () -> {}));
  }

  @Override
  public Link connect(String contact) throws UnreachableException {
    if (!contact.startsWith(bootId + " ")) {
      throw new UnreachableException(Hosts.ANOTHER_HOST);
    }
    boolean sameGpu = contact.equals(contact());
    return new Link() {
      @Override
      public Window open(String key, long size) {
        Gpu gpu = gpu();
        int space = key.indexOf(' ');
        Slabs.Use peer = Slabs.open(gpu.context(), key.substring(0, space));
        return new DeviceWindow(
            new DeviceWindow.Access(gpu, gpu.copier(), sameGpu),
            peer.address() + Long.parseLong(key.substring(space + 1)),
            size,
            peer.release());
      }

      @Override
      public boolean needsDirectory() {
        return true;
      }
    };
  }

  @Override
  public synchronized void close() {
    closed = true;
    if (slab != null) {
      slab.close();
    }
  }

  private static List<GpuDriver.Info> devicesOf(GpuDriver driver) throws UnreachableException {
    try {
      return driver.devices();
    } catch (NativeCallException e) {
      throw new UnreachableException(driver.describe() + ": " + e.getMessage(), e);
    }
  }

  private synchronized OwnSlab usable() {
    if (closed) {
      throw new FabricException("the device heap is closed");
    }
    if (slab == null && failure == null) {
      open();
    }
    if (docaFailure != null) {
      options.trouble().report(DOCA, docaFailure);
    }
    String reason = slab == null ? failure : slab.failure().orElse(null);
    if (reason != null) {
      options.trouble().report(name(), reason);
      throw new FabricException("the device at " + device.pciAddress() + " is not used: " + reason);
    }
    return requireNonNull(slab);
  }

  private void open() {
    try {
      slab = OwnSlab.allocate(Gpu.open(driver, device), options.size());
    } catch (FabricException e) {
      failure = String.valueOf(e.getMessage());
      return;
    }
    try {
      if (!options.docaNics().isEmpty()) {
        slab.copyWith(Doca.load(loader), ownNic());
      }
    } catch (NativeLibraryException | FabricException e) {
      docaFailure = String.valueOf(e.getMessage());
    }
  }

  private String ownNic() {
    return options.docaNics().entrySet().stream()
        .filter(pair -> DeviceChoice.samePciAddress(pair.getKey(), device.pciAddress()))
        .map(Map.Entry::getValue)
        .findFirst()
        .orElseThrow(
            () -> new FabricException("no card is given for the GPU at " + device.pciAddress()));
  }
}

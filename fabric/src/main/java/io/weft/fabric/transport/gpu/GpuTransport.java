package io.weft.fabric.transport.gpu;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.DeviceChoice;
import io.weft.fabric.device.Gpu;
import io.weft.fabric.device.GpuMemory;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Sizes;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.DeviceMemory;
import io.weft.fabric.transport.Hosts;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.NativeLibraryException;
import io.weft.nativeloader.UnixSockets;
import io.weft.nativeloader.gpu.Cuda;
import io.weft.nativeloader.gpu.GpuDriver;
import io.weft.nativeloader.gpu.Hip;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Device memory between the processes of one host. A peer gets each region from its owner's {@link
 * RegionServer}.
 */
public final class GpuTransport implements Transport {
  /** The transports that this class is. */
  public static final List<String> NAMES = List.of(Cuda.NAME, Hip.NAME);

  /** What {@link Trouble} calls the DMA engine. */
  public static final String DOCA = "doca";

  /** Hears why something is not used, every time that it would have been. */
  public interface Trouble {
    /** It may throw. */
    void report(String backEnd, String reason);

    /** A peer's region on this very host is read through its owner and the host's memory. */
    default void cannotOpen(String backEnd, String reason) {}
  }

  /**
   * Which devices to use.
   *
   * @param addresses the cluster manager's; none for the first device
   * @param current the one of those that the calling thread has, if not the first
   */
  public record Assignment(List<String> addresses, Supplier<Optional<String>> current) {
    public static Assignment of(Optional<String> address) {
      return new Assignment(address.stream().toList(), Optional::empty);
    }
  }

  /**
   * How to start.
   *
   * @param size the most that each device's heap holds; empty for all of the device
   * @param directory one that containers share
   * @param docaNics by the PCIe address of the GPU that each is to copy for
   */
  public record Options(
      Assignment assignment,
      Optional<Long> size,
      Optional<Path> directory,
      Map<String, String> docaNics,
      Trouble trouble) {}

  private final GpuDriver driver;
  private final Options options;
  private final String bootId = Hosts.bootId();
  private final RegionServer server;
  private final int visibleCount;
  private final List<GpuSource> sources = new ArrayList<>();
  private final Map<String, GpuSource> byAddress = new HashMap<>();

  private GpuTransport(LibraryLoader loader, GpuDriver driver, Options options)
      throws IOException, NativeLibraryException, UnreachableException {
    this.driver = driver;
    this.options = options;
    this.server = new RegionServer(new UnixSockets(loader), options.directory());
    List<GpuDriver.Info> visible = devicesOf(driver);
    this.visibleCount = visible.size();
    List<String> assigned = options.assignment().addresses();
    Map<GpuDriver.Info, GpuSource> byDevice = new LinkedHashMap<>();
    for (String address : assigned.isEmpty() ? List.of("0") : assigned) {
      GpuDriver.Info device =
          DeviceChoice.of(address, visible, System.getenv(driver.visibilityVariable()));
      byDevice.putIfAbsent(device, new GpuSource(loader, driver, device, options, server));
      byAddress.put(address, requireNonNull(byDevice.get(device)));
    }
    sources.addAll(byDevice.values());
  }

  /** Finds the library and the devices, and makes no context yet. */
  public static GpuTransport start(String name, LibraryLoader loader, Options options)
      throws UnreachableException {
    try {
      return new GpuTransport(
          loader, name.equals(Cuda.NAME) ? Cuda.load(loader) : Hip.load(loader), options);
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

  /** How many devices this process sees, whether or not it was given them. */
  public int visibleCount() {
    return visibleCount;
  }

  /** The calling thread's device. */
  public GpuMemory current() {
    return sources.size() == 1
        ? sources.get(0)
        : options.assignment().current().get().map(byAddress::get).orElse(sources.get(0));
  }

  /** The library, its version and the calling thread's device. */
  public String describe() {
    GpuDriver.Info device = current().info();
    return "%s; %s at %s with %s, shared by %s"
        .formatted(
            driver.describe(),
            device.model(),
            device.pciAddress(),
            Sizes.format(device.totalBytes()),
            driver.virtualMemory(device.ordinal()).isPresent()
                ? "file descriptors"
                : "IPC handles");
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
    return bootId;
  }

  @Override
  public Optional<DeviceMemory> deviceMemory() {
    return Optional.of(current());
  }

  @Override
  public List<DeviceMemory> deviceMemories() {
    return List.copyOf(sources);
  }

  @Override
  public Optional<Export> export(int regionId, Window memory) {
    Optional<GpuRegion> own =
        sources.stream().flatMap(source -> source.takeRegion(memory).stream()).findAny();
    own.ifPresent(server::offer);
    return own.map(region -> new Export(region.key(), () -> server.withdraw(region)));
  }

  @Override
  public Link connect(String contact) throws UnreachableException {
    if (!contact.equals(bootId)) {
      throw new UnreachableException(Hosts.ANOTHER_HOST);
    }
    return new Link() {
      @Override
      public Window open(String key, long size) {
        return openRegion(RegionKey.parse(key));
      }

      @Override
      public boolean isGone(String key) {
        return GpuRegion.isGone(RegionKey.parse(key).token());
      }
    };
  }

  @Override
  public void close() {
    sources.forEach(GpuSource::close);
    server.close();
  }

  /** On the GPU that holds it, if this process has that. */
  private Window openRegion(RegionKey key) {
    Gpu gpu =
        sources.stream()
            .<GpuMemory>map(source -> source)
            .filter(source -> source.info().identity().equals(key.location()))
            .findAny()
            .orElseGet(this::current)
            .gpu();
    try {
      return GpuRegion.open(key, gpu, server.sockets()).window();
    } catch (RegionGoneException e) {
      throw e;
    } catch (FabricException e) {
      options.trouble().cannotOpen(name(), String.valueOf(e.getMessage()));
      throw e;
    }
  }

  private static List<GpuDriver.Info> devicesOf(GpuDriver driver) throws UnreachableException {
    try {
      return driver.devices();
    } catch (NativeCallException e) {
      throw new UnreachableException(driver.describe() + ": " + e.getMessage(), e);
    }
  }
}

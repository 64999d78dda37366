package io.weft.fabric.transport.gpu;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.DeviceChoice;
import io.weft.fabric.device.DeviceWindow;
import io.weft.fabric.device.Gpu;
import io.weft.fabric.device.GpuMemory;
import io.weft.fabric.memory.Transfer;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.Hosts;
import io.weft.fabric.transport.RoundTrip;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeLibraryException;
import io.weft.nativeloader.doca.Doca;
import io.weft.nativeloader.gpu.GpuDriver;
import io.weft.nativeloader.gpu.VirtualMemory;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * One GPU of a rank. Each region is an allocation of its own, so the heap takes only what it holds.
 */
final class GpuSource implements GpuMemory {
  /** Smaller allocations share their pages with others, which an IPC handle would expose. */
  private static final long LEAST_GRANULE = 2 << 20;

  /** The first region starts with zeros, and the proofs use its rest. */
  private static final long ZEROS = 4096;

  private record Opened(
      Gpu gpu, long granule, GpuRegion first, long capacity, long shuffleCapacity) {}

  private final LibraryLoader loader;
  private final GpuDriver driver;
  private final GpuDriver.Info info;
  private final GpuTransport.Options options;
  private final RegionServer server;
  private final String domain;
  private final Map<Window, GpuRegion> regions = new ConcurrentHashMap<>();
  private @Nullable Opened opened;
  private @Nullable CardCopies cards;
  private @Nullable String failure;
  private @Nullable String docaFailure;
  private boolean closed;

  GpuSource(
      LibraryLoader loader,
      GpuDriver driver,
      GpuDriver.Info info,
      GpuTransport.Options options,
      RegionServer server)
      throws IOException {
    this.loader = loader;
    this.driver = driver;
    this.info = info;
    this.options = options;
    this.server = server;
    this.domain = String.join(" ", Hosts.bootId(), server.scope(), info.identity());
  }

  @Override
  public GpuDriver.Info info() {
    return info;
  }

  @Override
  public boolean isExclusive() {
    return driver.isExclusive(info.ordinal());
  }

  @Override
  public String domain() {
    return domain;
  }

  @Override
  public Gpu gpu() {
    return usable().gpu();
  }

  @Override
  public long zeros() {
    return usable().first().address();
  }

  @Override
  public long capacity() {
    return usable().capacity();
  }

  @Override
  public long shuffleCapacity() {
    return usable().shuffleCapacity();
  }

  @Override
  public synchronized boolean isOpen() {
    return opened != null && !closed && laterFailure(opened).isEmpty();
  }

  @Override
  public Window commit(long size) {
    Opened device = usable();
    long granule = device.granule();
    GpuRegion region =
        GpuRegion.allocate(device.gpu(), (size + granule - 1) / granule * granule, server);
    DeviceWindow window = windowOn(region);
    try {
      window.zero();
    } catch (RuntimeException e) {
      window.close();
      throw e;
    }
    regions.put(window, region);
    return window;
  }

  /** Takes the region behind a window that {@link #commit} gave; empty for other memory. */
  Optional<GpuRegion> takeRegion(Window window) {
    return Optional.ofNullable(regions.remove(window));
  }

  synchronized void close() {
    if (opened != null && !closed) {
      opened.first().release();
    }
    closed = true;
  }

  private synchronized DeviceWindow windowOn(GpuRegion region) {
    try {
      return cards == null ? region.window() : cards.window(region, region::release);
    } catch (FabricException e) {
      docaFailure = String.valueOf(e.getMessage());
      return region.window();
    }
  }

  private Optional<String> laterFailure(Opened device) {
    return cards != null && cards.hasFailed()
        ? Optional.of("a copy by DOCA failed")
        : device.gpu().context().failure();
  }

  private synchronized Opened usable() {
    if (closed) {
      throw new FabricException("the device heap is closed");
    }
    if (opened == null && failure == null) {
      open();
    }
    if (docaFailure != null) {
      options.trouble().report(GpuTransport.DOCA, docaFailure);
    }
    String reason = opened == null ? failure : laterFailure(opened).orElse(null);
    if (reason != null) {
      options.trouble().report(driver.name(), reason);
      throw new FabricException("the device at " + info.pciAddress() + " is not used: " + reason);
    }
    return requireNonNull(opened);
  }

  private void open() {
    try {
      opened = proved(Gpu.open(driver, info));
    } catch (FabricException e) {
      failure = String.valueOf(e.getMessage());
      return;
    }
    try {
      if (!options.docaNics().isEmpty()) {
        cards = provedCards(opened);
      }
    } catch (NativeLibraryException | FabricException e) {
      docaFailure = String.valueOf(e.getMessage());
    }
  }

  private Opened proved(Gpu gpu) {
    long granule =
        Math.max(
            LEAST_GRANULE,
            gpu.context()
                .call(
                    current ->
                        current
                            .virtualMemory(info.ordinal())
                            .map(VirtualMemory::granularity)
                            .orElse(0L)));
    long free = gpu.context().call(GpuDriver::freeBytes);
    long capacity = Math.max(1, options.size().orElse(info.totalBytes()) / granule) * granule;
    server.start();
    GpuRegion first = GpuRegion.allocate(gpu, granule, server);
    try (DeviceWindow window = first.window(gpu.copier(), () -> {})) {
      server.sockets().close(first.export().descriptor());
      window.zero();
      prove(window, window, window);
    } catch (FabricException e) {
      first.release();
      throw e;
    }
    // Other libraries want the device's memory too, and so may other executors.
    long forShuffles =
        options.size().isPresent() ? capacity : Math.min(info.totalBytes() / 8, free / 4);
    return new Opened(gpu, granule, first, capacity, forShuffles);
  }

  private CardCopies provedCards(Opened device) throws NativeLibraryException {
    String nic =
        options.docaNics().entrySet().stream()
            .filter(pair -> DeviceChoice.samePciAddress(pair.getKey(), info.pciAddress()))
            .map(Map.Entry::getValue)
            .findFirst()
            .orElseThrow(
                () -> new FabricException("no card is given for the GPU at " + info.pciAddress()));
    CardCopies copies = new CardCopies(Doca.load(loader), nic, device.gpu());
    try (DeviceWindow plain = device.first().window(device.gpu().copier(), () -> {});
        DeviceWindow viaCard = copies.window(device.first(), () -> {})) {
      // Each way against the driver, since a card that misses the GPU would still agree with
      // itself.
      prove(viaCard, plain, plain);
      prove(plain, plain, viaCard);
    }
    if (copies.hasFailed()) {
      throw new FabricException("the card cannot copy from the GPU");
    }
    return copies;
  }

  private static void prove(DeviceWindow in, DeviceWindow within, DeviceWindow out) {
    long second = ZEROS + 2L * RoundTrip.LENGTH;
    RoundTrip.prove(
        known -> {
          in.put(ZEROS, known);
          Transfer.await(within.copyTo(ZEROS, within, second, RoundTrip.LENGTH));
        },
        found -> out.get(second, found));
  }
}

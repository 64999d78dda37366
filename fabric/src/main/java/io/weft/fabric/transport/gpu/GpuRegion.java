package io.weft.fabric.transport.gpu;

import io.weft.fabric.FabricException;
import io.weft.fabric.device.DeviceRegion;
import io.weft.fabric.device.DeviceWindow;
import io.weft.fabric.device.Gpu;
import io.weft.fabric.device.HostCopier;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Sizes;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.UnixSockets;
import io.weft.nativeloader.gpu.GpuDriver;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A region that this process has made or opened. It is freed when its last use ends. Each is there
 * once in a process, since a driver refuses a process its own IPC handle, or one that it has open.
 */
final class GpuRegion implements DeviceRegion {
  private static final int PATIENCE_MILLIS = 30_000;

  private static final Map<String, GpuRegion> BY_TOKEN = new HashMap<>();

  /** Opening waits for the owner, so it takes no lock that other regions need. */
  private static final Map<String, Object> TURNS = new ConcurrentHashMap<>();

  private final RegionKey key;
  private final Gpu gpu;
  private final Backing backing;
  private final UnixSockets sockets;

  /** To the owner, which keeps the memory for as long as this is open. */
  private final int connection;

  private volatile boolean retired;
  private int uses = 1;

  private GpuRegion(RegionKey key, Gpu gpu, Backing backing, UnixSockets sockets, int connection) {
    this.key = key;
    this.gpu = gpu;
    this.backing = backing;
    this.sockets = sockets;
    this.connection = connection;
  }

  /** With one use. It is not zeroed. */
  static GpuRegion allocate(Gpu gpu, long size, RegionServer server) {
    GpuDriver.Info info = gpu.context().info();
    RegionKey key =
        new RegionKey(UUID.randomUUID().toString(), size, info.identity(), server.address());
    Backing backing =
        gpu.context()
            .call(
                driver ->
                    Backing.allocate(driver, info.ordinal(), size)
                        .orElseThrow(
                            () ->
                                new FabricException(
                                    "the GPU at %s has only %s free"
                                        .formatted(
                                            info.pciAddress(), Sizes.format(driver.freeBytes())))));
    return add(new GpuRegion(key, gpu, backing, server.sockets(), UnixSockets.NONE));
  }

  /** Adds a use. If this process has the region already, it stays on the GPU that mapped it. */
  static GpuRegion open(RegionKey key, Gpu gpu, UnixSockets sockets) {
    Object turn = TURNS.computeIfAbsent(key.token(), unused -> new Object());
    synchronized (turn) {
      try {
        return retain(key.token()).orElseGet(() -> add(fetch(key, gpu, sockets)));
      } catch (NativeCallException e) {
        throw new FabricException("its owner cannot be asked for it: " + e.getMessage(), e);
      } finally {
        TURNS.remove(key.token(), turn);
      }
    }
  }

  /** Adds a use, if this process has the region. */
  static synchronized Optional<GpuRegion> retain(String token) {
    Optional<GpuRegion> found = Optional.ofNullable(BY_TOKEN.get(token));
    found.ifPresent(region -> region.uses++);
    return found;
  }

  /** Whether its owner has retired it, or has ended. */
  static synchronized boolean isGone(String token) {
    GpuRegion region = BY_TOKEN.get(token);
    return region == null
        || region.retired
        || (region.connection != UnixSockets.NONE
            && !region.sockets.awaitInput(List.of(region.connection), 0).isEmpty());
  }

  private static synchronized GpuRegion add(GpuRegion region) {
    BY_TOKEN.put(region.key.token(), region);
    return region;
  }

  private static GpuRegion fetch(RegionKey key, Gpu gpu, UnixSockets sockets) {
    int connection = sockets.connect(key.server());
    int descriptor = UnixSockets.NONE;
    try {
      sockets.send(
          connection,
          new UnixSockets.Message(key.token().getBytes(StandardCharsets.UTF_8), UnixSockets.NONE));
      if (sockets.awaitInput(List.of(connection), PATIENCE_MILLIS).isEmpty()) {
        throw new FabricException("its owner does not answer");
      }
      UnixSockets.Message reply = sockets.receive(connection);
      descriptor = reply.descriptor();
      byte[] bytes = reply.bytes();
      if (bytes.length == 0) {
        throw new RegionGoneException("its owner has retired it");
      }
      if (bytes[0] == RegionServer.FAILURE) {
        throw new FabricException(new String(bytes, 1, bytes.length - 1, StandardCharsets.UTF_8));
      }
      int ordinal = gpu.context().info().ordinal();
      return new GpuRegion(
          key,
          gpu,
          gpu.context().call(driver -> Backing.open(driver, ordinal, reply, key.size())),
          sockets,
          connection);
    } catch (RuntimeException e) {
      sockets.close(connection);
      throw e;
    } finally {
      sockets.close(descriptor);
    }
  }

  String token() {
    return key.token();
  }

  @Override
  public String key() {
    return key.text();
  }

  @Override
  public String location() {
    return key.location();
  }

  @Override
  public long address() {
    return backing.address();
  }

  @Override
  public long readOnlyAddress() {
    return gpu.context().call(driver -> backing.readOnlyAddress());
  }

  /** The caller closes its descriptor. */
  UnixSockets.Message export() {
    return gpu.context().call(driver -> backing.export());
  }

  /** A window that takes over one use. */
  DeviceWindow window() {
    return window(gpu.copier(), this::release);
  }

  DeviceWindow window(HostCopier copier, Runnable closed) {
    return new DeviceWindow(
        new DeviceWindow.Access(gpu, copier, Optional.of(this), /* writable= */ true),
        address(),
        key.size(),
        closed);
  }

  void retire() {
    retired = true;
  }

  void release() {
    synchronized (GpuRegion.class) {
      if (--uses > 0) {
        return;
      }
      BY_TOKEN.remove(key.token(), this);
    }
    gpu.context().tidy(driver -> backing.free());
    sockets.close(connection);
  }

  long size() {
    return key.size();
  }
}

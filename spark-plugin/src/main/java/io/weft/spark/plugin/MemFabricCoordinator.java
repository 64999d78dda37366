package io.weft.spark.plugin;

import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.fabric.transport.memfabric.MemFabricTransport;
import io.weft.nativeloader.memfabric.Smem;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.DriverRpc;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The driver's part in MemFabric: it hosts the world's store, and gives out each rank once. It is
 * no rank itself, so it needs no accelerator.
 */
final class MemFabricCoordinator {
  record Join() implements DriverRpc.Request<Place> {}

  record Place(int rank, String urlOrReason) implements Serializable {}

  private static final String LOADER_PATH_KEY = "spark.executor.extraLibraryPath";
  private static final int NO_RANK = -1;
  private static final long DEFAULT_BYTES = 1L << 30;

  private final AtomicInteger nextRank = new AtomicInteger();
  private final boolean open;
  private final String urlOrReason;

  private MemFabricCoordinator(boolean open, String urlOrReason) {
    this.open = open;
    this.urlOrReason = urlOrReason;
  }

  static MemFabricCoordinator start(WeftConf conf, String host, boolean isLocal) {
    if (isLocal || !conf.transports().contains(MemFabricTransport.NAME)) {
      return new MemFabricCoordinator(false, "in local mode there is no other process to reach");
    }
    try {
      if (conf.networkSecurity().isPresent()) {
        throw new UnreachableException("it would bypass Spark's authentication and encryption");
      }
      extendLoaderPath(conf);
      return new MemFabricCoordinator(true, MemFabricTransport.createStore(conf.libraries(), host));
    } catch (UnreachableException e) {
      return new MemFabricCoordinator(false, e.reason());
    }
  }

  /** MemFabric loads its network library by name, where only the system's loader looks. */
  private static void extendLoaderPath(WeftConf conf) {
    String folders =
        Stream.concat(
                conf.get(Settings.LIBRARY_PATH).stream().map(Path::toString),
                Stream.of(conf.spark().get(LOADER_PATH_KEY, "")))
            .filter(folder -> !folder.isEmpty())
            .collect(Collectors.joining(":"));
    if (!folders.isEmpty()) {
      conf.spark().set(LOADER_PATH_KEY, folders);
    }
  }

  /** Why no executor can join. */
  Optional<String> obstacle() {
    return open ? Optional.empty() : Optional.of(urlOrReason);
  }

  Place nextPlace() {
    return new Place(open ? nextRank.getAndIncrement() : NO_RANK, urlOrReason);
  }

  /** In an executor. */
  static Transport join(WeftConf conf, DriverRpc driver, String host, int deviceId)
      throws UnreachableException {
    Place reply = driver.ask(new Join());
    if (reply.rank() == NO_RANK) {
      throw new UnreachableException("on the driver, " + reply.urlOrReason());
    }
    boolean onDevice = conf.wantsDeviceMemory();
    String protocol = conf.find(Settings.MEMFABRIC_PROTOCOL).orElse(onDevice ? "sdma" : "tcp");
    MemFabricTransport.World world =
        new MemFabricTransport.World(
            reply.urlOrReason(),
            conf.get(Settings.MEMFABRIC_WORLD_SIZE),
            Smem.Protocol.valueOf(protocol.toUpperCase(Locale.ROOT).replace('-', '_')),
            conf.find(onDevice ? Settings.DEVICE_SIZE : Settings.HEAP_SIZE).orElse(DEFAULT_BYTES),
            onDevice);
    return MemFabricTransport.start(conf.libraries(), world, reply.rank(), host, deviceId);
  }
}

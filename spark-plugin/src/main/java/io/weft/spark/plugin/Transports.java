package io.weft.spark.plugin;

import io.weft.fabric.rank.Rank;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.nativeloader.LibraryLoader;
import io.weft.spark.conf.ContainerRequest;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.Endpoint;
import io.weft.spark.net.SparkTransport;
import io.weft.spark.report.Fallback;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Starts the transports that the settings name. One that cannot start is passed over. */
final class Transports {
  private Transports() {}

  /**
   * In order of preference. Peers find the endpoint through {@code spark}, so it is always there.
   */
  static List<Transport> start(
      WeftConf conf, Endpoint endpoint, Rank rank, Consumer<Fallback> fallbacks) {
    List<String> names = conf.get(Settings.TRANSPORTS);
    List<Transport> started = new ArrayList<>();
    for (String name : names) {
      try {
        started.add(start(name, conf, endpoint));
      } catch (UnreachableException e) {
        String reason = "it cannot start in process " + rank + ": " + e.reason();
        fallbacks.accept(new Fallback("the transport " + name, reason, remedy(name)));
      }
    }
    if (!names.contains(SparkTransport.NAME)) {
      started.add(new SparkTransport(endpoint, /* carriesData= */ started.isEmpty()));
    }
    return started;
  }

  private static Transport start(String name, WeftConf conf, Endpoint endpoint)
      throws UnreachableException {
    return switch (name) {
      case SparkTransport.NAME -> new SparkTransport(endpoint, /* carriesData= */ true);
      case ShmTransport.NAME ->
          ShmTransport.start(
              new LibraryLoader(conf.get(Settings.LIBRARY_PATH)),
              conf.find(Settings.HEAP_DIRECTORY).orElse(null),
              ContainerRequest.isYarn(conf.spark())
                  ? ShmTransport.PeerAccess.READ_AND_WRITE_CALLS
                  : ShmTransport.PeerAccess.MAP);
      default ->
          Settings.transportProvider(name)
              .orElseThrow(() -> new UnreachableException("this release does not have it"))
              .start();
    };
  }

  private static String remedy(String name) {
    return name.equals(ShmTransport.NAME)
        ? "run on Linux with /proc mounted, point -Djna.tmpdir at a folder that allows execution, and make sure that any "
            + Settings.HEAP_DIRECTORY.key()
            + " is a writable folder with free space"
        : "remove it from " + Settings.TRANSPORTS.key();
  }
}

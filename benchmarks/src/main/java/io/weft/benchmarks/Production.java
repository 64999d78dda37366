package io.weft.benchmarks;

import io.weft.testbed.CloudDisk;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;
import org.jspecify.annotations.Nullable;

/** Stands for a production cluster on one machine. Weft has no memory of its own in any of them. */
final class Production implements AutoCloseable {
  /** Which kind of cluster. */
  enum Setting {
    /** Executors share no memory and no disk. */
    PODS,
    /** Those, with Spark's external shuffle service. */
    SERVICE,
    /** Small executors, whose shuffles are larger than the page cache and lie on a slow disk. */
    CLOUD_DISK;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
  }

  private final Map<String, String> conf = new HashMap<>(Map.of("spark.weft.heap.size", "0"));
  private @Nullable TransportServer service;
  private @Nullable CloudDisk disk;

  Production(Setting setting, Path workFolder) throws IOException {
    Files.createDirectories(workFolder);
    if (setting == Setting.CLOUD_DISK) {
      try {
        disk = new CloudDisk(workFolder);
      } catch (IOException | RuntimeException e) {
        throw new BenchmarkException(
            "the cloud disk needs root, a loop device and cgroup v1: " + e.getMessage());
      }
      conf.put("spark.master", "local-cluster[2,1,1024]");
      conf.put("spark.executor.memory", "1g");
      conf.put("spark.executor.extraJavaOptions", "-Xms1g -XX:+AlwaysPreTouch");
      conf.put("spark.driver.memory", "512m");
      conf.put("spark.driver.extraJavaOptions", "-Xms512m -XX:+AlwaysPreTouch");
      return;
    }
    conf.put("spark.weft.transports", "spark");
    conf.put("spark.shuffle.readHostLocalDisk", "false");
    if (setting == Setting.SERVICE) {
      // In this process, since Spark's own daemon would listen on every address.
      TransportConf defaults = new TransportConf("shuffle", MapConfigProvider.EMPTY);
      service =
          new TransportContext(defaults, new ExternalBlockHandler(defaults, null), true)
              .createServer("127.0.0.1", 0, List.of());
      conf.put("spark.shuffle.service.enabled", "true");
      conf.put("spark.shuffle.service.port", String.valueOf(service.getPort()));
    }
  }

  Map<String, String> conf() {
    return conf;
  }

  Optional<CloudDisk> disk() {
    return Optional.ofNullable(disk);
  }

  @Override
  public void close() {
    Optional.ofNullable(service).ifPresent(TransportServer::close);
    disk().ifPresent(CloudDisk::close);
  }
}

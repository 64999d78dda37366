package io.weft.benchmarks;

import io.weft.testbed.CloudDisk;
import io.weft.testbed.ShuffleServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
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
  private @Nullable ShuffleServer service;
  private @Nullable CloudDisk disk;

  Production(Setting setting, Path sparkHome, Path workFolder)
      throws IOException, InterruptedException {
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
      service = new ShuffleServer(sparkHome, workFolder.resolve("shuffle-service.log"));
      conf.putAll(service.settings());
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
    Optional.ofNullable(service).ifPresent(ShuffleServer::close);
    disk().ifPresent(CloudDisk::close);
  }
}

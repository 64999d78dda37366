package io.weft.spark.testing;

import io.weft.nativeloader.testing.Requirements;
import io.weft.testbed.Network;
import io.weft.testbed.Standalone;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Applications on standalone workers in namespaces. */
public final class Testbed {
  private Testbed() {}

  /** Skips the test where there can be no namespaces. */
  public static Path sparkHome() {
    Requirements.require(Network.isPossible(), "root, unshare and iproute2");
    return Path.of(System.getenv("SPARK_HOME"));
  }

  public static Cluster weft(Standalone hosts, int executors, String... settings) throws Exception {
    List<String> all = new ArrayList<>(List.of("spark.executor.instances=" + executors));
    hosts.settings().forEach((key, value) -> all.add(key + "=" + value));
    all.addAll(List.of(settings));
    return Cluster.weft(all.toArray(String[]::new));
  }
}

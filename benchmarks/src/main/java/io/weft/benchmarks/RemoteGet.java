package io.weft.benchmarks;

import io.weft.benchmarks.api.Comparison;
import io.weft.testbed.Host;
import io.weft.testbed.Standalone;
import java.io.IOException;
import java.util.Map;
import java.util.stream.Collectors;

/** A bulk get over {@code ucx} beside UCX's own benchmark, on the same link. */
final class RemoteGet {
  static final String WORKLOAD = "ucx-get";

  private static final int SIZE = 16 << 20;
  private static final int COUNT = 60;

  /** For both sides of the comparison. They are Weft's defaults, and faster than UCX's. */
  private static final Map<String, String> SETTINGS =
      Map.of(
          "UCX_TCP_TX_SEG_SIZE",
          "128k",
          "UCX_TCP_RX_SEG_SIZE",
          "256k",
          "UCX_TLS",
          "tcp",
          "UCX_NET_DEVICES",
          Host.INTERFACE);

  private RemoteGet() {}

  static Comparison compare(Launcher launcher, Standalone hosts, Map<String, String> conf)
      throws IOException, InterruptedException {
    double baseline = perftest(hosts.workers().get(0), hosts.workers().get(1));
    double weft = launcher.runRemoteGet(SIZE, COUNT, conf);
    return new Comparison("get 16 MiB over ucx", "ucx_perftest", baseline, weft);
  }

  /** The seconds for one get. */
  private static double perftest(Host client, Host server) throws IOException {
    ProcessBuilder listener =
        new ProcessBuilder("ucx_perftest").redirectOutput(ProcessBuilder.Redirect.DISCARD);
    listener.environment().putAll(SETTINGS);
    server.start(listener);
    server.run(
        "for try in $(seq 100); do ss -ltn | grep -q :13337 && exit; sleep 0.1; done; command -v ucx_perftest");
    String settings =
        SETTINGS.entrySet().stream().map(Object::toString).collect(Collectors.joining(" "));
    String csv =
        client.run(
            "%s ucx_perftest %s -t ucp_get -s %d -n %d -w %d -f -v"
                .formatted(settings, server.address(), SIZE, 5 * COUNT, COUNT));
    // The fourth figure of the last line is the overall time of one, in microseconds.
    return Double.parseDouble(
            csv.strip().lines().reduce((first, last) -> last).orElseThrow().split(",", -1)[3])
        / 1e6;
  }
}

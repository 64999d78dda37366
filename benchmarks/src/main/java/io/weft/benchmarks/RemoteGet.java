package io.weft.benchmarks;

import io.weft.benchmarks.api.Comparison;
import io.weft.testbed.Command;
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
          "520k",
          "UCX_TCP_RX_SEG_SIZE",
          "520k",
          "UCX_TLS",
          "tcp",
          "UCX_NET_DEVICES",
          Host.INTERFACE);

  private RemoteGet() {}

  static Comparison compare(Launcher launcher, Standalone hosts, Map<String, String> conf)
      throws IOException, InterruptedException {
    // It is faster with smaller messages on some links.
    double baseline = Math.min(perftest(hosts, 1), perftest(hosts, 16));
    double weft = launcher.runRemoteGet(SIZE, COUNT, conf);
    return new Comparison("get 16 MiB over ucx", "ucx_perftest", baseline, weft);
  }

  /** The seconds for one get's bytes, in so many messages. */
  private static double perftest(Standalone hosts, int messages) throws IOException {
    Host client = hosts.workers().get(0);
    Host server = hosts.workers().get(1);
    server.start(
        new Command("ucx_perftest")
            .environment(SETTINGS)
            .loggingTo(server.folder().resolve("perftest.log")));
    server.run(
        "for try in $(seq 100); do ss -ltn | grep -q :13337 && exit; sleep 0.1; done; command -v ucx_perftest");
    String settings =
        SETTINGS.entrySet().stream().map(Object::toString).collect(Collectors.joining(" "));
    // With its default of no bound on the gets under way, it is several times slower.
    String csv =
        client.run(
            "%s ucx_perftest %s -t ucp_get -s %d -n %d -w %d -O 4 -f -v"
                .formatted(
                    settings,
                    server.address(),
                    SIZE / messages,
                    3 * COUNT * messages,
                    COUNT * messages));
    // The fourth figure of the last line is the overall time of one, in microseconds.
    return messages
        * Double.parseDouble(
            csv.strip().lines().reduce((first, last) -> last).orElseThrow().split(",", -1)[3])
        / 1e6;
  }
}

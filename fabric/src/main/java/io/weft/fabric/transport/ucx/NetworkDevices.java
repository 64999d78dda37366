package io.weft.fabric.transport.ucx;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Which devices UCX may use. It listens on every network interface that it is given. */
final class NetworkDevices {
  private static final Path RDMA_CARDS = Path.of("/sys/class/infiniband");

  private NetworkDevices() {}

  /** The interface that has {@code host}, and the RDMA ports, for {@code UCX_NET_DEVICES}. */
  static String of(String host) throws IOException {
    NetworkInterface own = NetworkInterface.getByInetAddress(InetAddress.getByName(host));
    if (own == null) {
      throw new IOException("no network interface has the address " + host);
    }
    List<String> devices = new ArrayList<>(List.of(own.getName()));
    String chosen = System.getenv().getOrDefault("UCX_NET_DEVICES", "all");
    rdmaPorts().stream()
        .filter(port -> chosen.equals("all") || List.of(chosen.split(",", -1)).contains(port))
        .forEach(devices::add);
    return String.join(",", devices);
  }

  private static List<String> rdmaPorts() {
    List<String> ports = new ArrayList<>();
    for (String card : names(RDMA_CARDS)) {
      names(RDMA_CARDS.resolve(card).resolve("ports"))
          .forEach(port -> ports.add(card + ":" + port));
    }
    return ports;
  }

  private static List<String> names(Path folder) {
    String[] names = folder.toFile().list();
    return names == null ? List.of() : List.of(names);
  }
}

package io.weft.testbed;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;

/** Hosts on one bridge, which this process reaches too. Nothing leads from it to anywhere else. */
public final class Network implements AutoCloseable {
  private static final String SMALL_SHM = "mount -t tmpfs -o size=64m tmpfs /dev/shm\n";

  /** From the range that RFC 2544 reserves for benchmarks. */
  private final String prefix = "198.18." + ThreadLocalRandom.current().nextInt(256) + ".";

  private final Path folder;
  private final List<Host> hosts = new ArrayList<>();
  private final Host hub;

  /** Keeps the hosts' files in {@code folder}. */
  public Network(Path folder) throws IOException {
    this.folder = folder.toAbsolutePath();
    this.hub = new Host(prefix + 254, Files.createDirectories(this.folder.resolve("hub")), "");
    try {
      hub.run(
          "ip link add bridge0 type bridge; ip address add %s/24 dev bridge0; ip link set bridge0 up"
              .formatted(hub.address()));
      new Command(Command.shell(plug("weft" + hub.pid(), ownAddress(), "uplink"))).expect(0);
      attach("uplink");
    } catch (RuntimeException e) {
      hub.close();
      throw e;
    }
  }

  /** Whether this process may make namespaces, and has the tools. */
  public static boolean isPossible() {
    try {
      new Command(
              "unshare", "--net", "--pid", "--mount", "--fork", "ip", "link", "add", "bridge0",
              "type", "bridge")
          .expect(0);
      return true;
    } catch (IllegalStateException | UncheckedIOException e) {
      return false;
    }
  }

  /** A port of the loopback interface. */
  public static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }

  /** Where the hosts reach this process. */
  public String ownAddress() {
    return prefix + 1;
  }

  /** A host that shares no memory with any other, and has a boot id of its own. */
  public Host addHost() throws IOException {
    return add(
        SMALL_SHM
            + "echo "
            + UUID.randomUUID()
            + " >boot_id\nmount --bind boot_id /proc/sys/kernel/random/boot_id");
  }

  /** A container on this machine that shares no memory but {@code volume}, a folder in /dev/shm. */
  public Host addPod(Path volume) throws IOException {
    return add(
        "mkdir volume; mount --bind '%1$s' volume\n%2$s mkdir -p '%1$s'; mount --bind volume '%1$s'"
            .formatted(volume, SMALL_SHM));
  }

  /** While they are apart, all packets between hosts are lost. This process still reaches them. */
  public void keepHostsApart(boolean apart) {
    for (int i = 0; i < hosts.size(); i++) {
      hub.run("bridge link set dev " + port(i) + " isolated " + (apart ? "on" : "off"));
    }
  }

  @Override
  public void close() {
    hosts.forEach(Host::close);
    // The kernel would remove it too, but only after a while.
    new Command("ip", "link", "delete", "weft" + hub.pid()).expect(0);
    hub.close();
  }

  /** The host of the bridge itself. */
  Host hub() {
    return hub;
  }

  private Host add(String mounts) throws IOException {
    int number = hosts.size();
    Host host =
        new Host(
            prefix + (10 + number),
            Files.createDirectories(folder.resolve("host" + number)),
            mounts);
    hosts.add(host);
    // Made in the hub, since a host cannot name the hub's process.
    new Command(
            "ip",
            "link",
            "add",
            port(number),
            "netns",
            Long.toString(hub.pid()),
            "type",
            "veth",
            "peer",
            "name",
            Host.INTERFACE,
            "netns",
            Long.toString(host.pid()))
        .expect(0);
    host.run(raise(Host.INTERFACE, host.address()));
    attach(port(number));
    return host;
  }

  private String plug(String device, String address, String port) {
    return "ip link add %s type veth peer name %s netns %d; %s"
        .formatted(device, port, hub.pid(), raise(device, address));
  }

  private static String raise(String device, String address) {
    return "ip address add %2$s/24 dev %1$s; ip link set %1$s up".formatted(device, address);
  }

  private void attach(String port) {
    hub.run("ip link set " + port + " master bridge0 up");
  }

  private static String port(int number) {
    return "port" + number;
  }
}

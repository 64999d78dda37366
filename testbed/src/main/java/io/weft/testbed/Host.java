package io.weft.testbed;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Network, PID and mount namespaces. They and all their processes end with this JVM at the latest.
 */
public final class Host implements AutoCloseable {
  /** Its one interface besides loopback. */
  public static final String INTERFACE = "eth0";

  /** UCX finds interfaces in /sys, and the JVM its limits. $1 is an empty folder. */
  private static final String OWN_SYS =
      """
      mount --rbind /sys/fs/cgroup "$1"
      mount -t sysfs sysfs /sys
      mount --rbind "$1" /sys/fs/cgroup
      ip link set lo up
      """;

  private final String address;
  private final Path folder;
  private final Process keeper;
  private final long firstPid;
  private final List<Process> started = new ArrayList<>();

  /** {@code mounts} is a script, run in the new namespaces and in {@code folder}. */
  Host(String address, Path folder, String mounts) throws IOException {
    this.address = address;
    this.folder = folder;
    // The first process reads its input, which ends when this JVM does.
    String script = OWN_SYS + mounts + "\necho ready; exec cat";
    this.keeper =
        new Command(
                "unshare",
                "--net",
                "--pid",
                "--mount",
                "--fork",
                "--kill-child",
                "--mount-proc",
                "sh",
                "-ec",
                script,
                "sh",
                Files.createDirectories(folder.resolve("cgroups")).toString())
            .in(folder)
            .start();
    String said = keeper.inputReader(StandardCharsets.UTF_8).readLine();
    if (!"ready".equals(said)) {
      keeper.destroyForcibly();
      throw new IOException("cannot make namespaces: " + said);
    }
    this.firstPid = keeper.children().findAny().orElseThrow().pid();
  }

  public String address() {
    return address;
  }

  /** For its files and logs. */
  public Path folder() {
    return folder;
  }

  /** Runs a shell script here, and returns its output. */
  public String run(String script) {
    return new Command(inside(Command.shell(script))).expect(0);
  }

  /** Starts a process here, with the environment and output of {@code command}. */
  public Process start(Command command) throws IOException {
    Process process = command.builder.command(inside(command.builder.command())).start();
    started.add(process);
    return process;
  }

  /** A file with the number of bytes that it has sent. */
  public Path sentBytesFile() {
    return statistic("tx_bytes");
  }

  public long receivedBytes() throws IOException {
    return Long.parseLong(Files.readString(statistic("rx_bytes")).strip());
  }

  public void pause() {
    signal("STOP");
  }

  public void resume() {
    signal("CONT");
  }

  /** As if it lost power: its peers get no goodbye. */
  public void kill() {
    run("ip link set " + INTERFACE + " down");
    close();
  }

  @Override
  public void close() {
    if (keeper.isAlive()) {
      // A stopped process would never collect its killed child.
      resume();
      keeper.children().forEach(ProcessHandle::destroyForcibly);
      keeper.onExit().join();
    }
  }

  /** Names its namespaces. */
  long pid() {
    return firstPid;
  }

  private Path statistic(String name) {
    return Path.of("/proc/" + firstPid + "/root/sys/class/net", INTERFACE, "statistics", name);
  }

  private List<String> inside(List<String> command) {
    List<String> all =
        new ArrayList<>(
            List.of(
                "nsenter",
                "--target",
                Long.toString(firstPid),
                "--net",
                "--pid",
                "--mount",
                "--wd"));
    all.addAll(command);
    return all;
  }

  private void signal(String name) {
    String pids =
        started.stream()
            .filter(Process::isAlive)
            .flatMap(process -> Stream.concat(Stream.of(process.toHandle()), process.descendants()))
            .map(process -> Long.toString(process.pid()))
            .collect(Collectors.joining(" "));
    // One of them may have ended meanwhile.
    new Command(Command.shell("kill -" + name + " " + pids + " || true")).expect(0);
  }
}

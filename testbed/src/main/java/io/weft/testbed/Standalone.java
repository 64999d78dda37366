package io.weft.testbed;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Spark's own master and workers, each on a host of its own. The driver runs outside. */
public final class Standalone implements AutoCloseable {
  private static final Duration LONGEST_START = Duration.ofMinutes(2);

  public final Network network;
  private final Path sparkHome;
  private final String url;
  private final List<Host> workers = new ArrayList<>();
  private int allCores;

  /** Starts the master. Logs and the executors' files go to {@code folder}. */
  public Standalone(Path sparkHome, Path folder) throws IOException, InterruptedException {
    this.sparkHome = sparkHome.toAbsolutePath();
    this.network = new Network(folder);
    Host hub = network.hub();
    this.url = "spark://" + hub.address() + ":7077";
    try {
      startDaemon(hub, List.of(), "master.Master", "--host", hub.address());
      awaitLine(hub, "elected leader");
    } catch (IOException | InterruptedException | RuntimeException e) {
      network.close();
      throw e;
    }
  }

  /** Two hosts, each with a worker that has so many cores. */
  public static Standalone ofTwoHosts(Path sparkHome, Path folder, int cores)
      throws IOException, InterruptedException {
    Standalone cluster = new Standalone(sparkHome, folder);
    try {
      cluster.startWorker(cluster.network.addHost(), cores, List.of());
      cluster.startWorker(cluster.network.addHost(), cores, List.of());
      return cluster;
    } catch (IOException | RuntimeException e) {
      cluster.close();
      throw e;
    }
  }

  /** {@code wrapper} is a command that runs the rest of its arguments, or is empty. */
  public void startWorker(Host host, int cores, List<String> wrapper) throws IOException {
    startDaemon(
        host,
        wrapper,
        "worker.Worker",
        "--host",
        host.address(),
        "--cores",
        Integer.toString(cores),
        "--memory",
        "16g",
        "--work-dir",
        host.folder().resolve("work").toString(),
        url);
    workers.add(host);
    allCores += cores;
  }

  public List<Host> workers() {
    return List.copyOf(workers);
  }

  /** Waits for the workers, and returns what an application needs for an executor on each core. */
  public Map<String, String> settings() throws IOException, InterruptedException {
    for (Host worker : workers) {
      awaitLine(worker, "Successfully registered");
    }
    return Map.of(
        "spark.cores.max",
        Integer.toString(allCores),
        "spark.scheduler.minRegisteredResourcesRatio",
        "1",
        "spark.master",
        url,
        "spark.driver.host",
        network.ownAddress(),
        "spark.executor.cores",
        "1");
  }

  @Override
  public void close() {
    network.close();
  }

  private void startDaemon(Host host, List<String> wrapper, String name, String... arguments)
      throws IOException {
    List<String> command = new ArrayList<>(wrapper);
    command.addAll(
        List.of(
            Command.JAVA,
            "-Xmx200m",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
            "--add-opens=java.base/java.nio=ALL-UNNAMED",
            "-Dspark.master.rest.enabled=false",
            "-cp",
            sparkHome.resolve("jars/*").toString(),
            "org.apache.spark.deploy." + name));
    command.addAll(List.of(arguments));
    host.start(
        new Command(command)
            .loggingTo(log(host))
            .environment(
                Map.of(
                    "SPARK_HOME",
                    sparkHome.toString(),
                    "SPARK_SCALA_VERSION",
                    "2.13",
                    "SPARK_LOCAL_IP",
                    "127.0.0.1",
                    "SPARK_LOCAL_DIRS",
                    host.folder().resolve("local").toString())));
  }

  private static void awaitLine(Host host, String text) throws IOException, InterruptedException {
    Command.awaitLine(() -> true, log(host), text, LONGEST_START);
  }

  private static Path log(Host host) {
    return host.folder().resolve("daemon.log");
  }
}

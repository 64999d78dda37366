package io.weft.testbed;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Hadoop's own resource manager and one node manager, on loopback, with both memory checks on. */
public final class Yarn implements AutoCloseable {
  private static final Duration LONGEST_START = Duration.ofMinutes(2);

  private static final List<String> ADDRESSES =
      List.of(
          "resourcemanager.address",
          "resourcemanager.scheduler.address",
          "resourcemanager.resource-tracker.address",
          "resourcemanager.admin.address",
          "resourcemanager.webapp.address",
          "nodemanager.address",
          "nodemanager.localizer.address",
          "nodemanager.webapp.address");

  private final Path sparkHome;
  private final Path folder;
  private final Path conf;
  private final List<Process> daemons = new ArrayList<>();

  /**
   * @param sparkHome a Spark that has its YARN module
   * @param classPath what the daemons need beyond Spark's jars
   * @param settings for {@code yarn-site.xml}
   */
  public Yarn(Path sparkHome, String classPath, Path folder, Map<String, String> settings)
      throws IOException, InterruptedException {
    this.sparkHome = sparkHome.toAbsolutePath();
    this.folder = folder.toAbsolutePath();
    this.conf = Files.createDirectories(this.folder.resolve("conf"));

    Map<String, String> site = site();
    site.putAll(settings);
    writeSite("yarn-site.xml", site);
    writeSite(
        "capacity-scheduler.xml",
        Map.of(
            "yarn.scheduler.capacity.root.queues", "default",
            "yarn.scheduler.capacity.root.default.capacity", "100",
            "yarn.scheduler.capacity.maximum-am-resource-percent", "1",
            "yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments", "8"));
    try {
      Process manager = start("resourcemanager.ResourceManager", classPath);
      Command.awaitLine(
          manager::isAlive,
          log("resourcemanager.ResourceManager"),
          "Transitioned to active state",
          LONGEST_START);
      Process node = start("nodemanager.NodeManager", classPath);
      Command.awaitLine(
          node::isAlive,
          log("nodemanager.NodeManager"),
          "Registered with ResourceManager",
          LONGEST_START);
    } catch (IOException | InterruptedException | RuntimeException e) {
      close();
      throw e;
    }
  }

  /** What {@code spark-submit} needs in its environment. */
  public Map<String, String> environment() {
    return Map.of(
        "HADOOP_CONF_DIR",
        conf.toString(),
        "SPARK_HOME",
        sparkHome.toString(),
        "SPARK_LOCAL_IP",
        "127.0.0.1");
  }

  /** What an application needs for two executors with one core each. */
  public Map<String, String> settings() {
    return Map.of(
        "spark.master", "yarn",
        "spark.yarn.jars", "local:" + sparkHome.resolve("jars/*"),
        "spark.yarn.stagingDir", folder.resolve("staging").toUri().toString(),
        "spark.yarn.maxAppAttempts", "1",
        "spark.yarn.report.interval", "200ms",
        // With less, a JVM's own reservations fail the check of virtual memory.
        "spark.yarn.am.memory", "2g",
        "spark.executor.instances", "2",
        "spark.executor.cores", "1",
        "spark.scheduler.minRegisteredResourcesRatio", "1");
  }

  /** What the node manager has said of the containers that it killed for their memory. */
  public List<String> kills() throws IOException {
    return Files.readAllLines(log("nodemanager.NodeManager")).stream()
        .filter(line -> line.contains("memory limit"))
        .toList();
  }

  /** The MiB of each container that was granted so far. */
  public List<Integer> containerSizes() throws IOException {
    return Pattern.compile("Assigned container \\S+ of capacity <memory:(\\d+)")
        .matcher(Files.readString(log("resourcemanager.ResourceManager")))
        .results()
        .map(found -> Integer.valueOf(found.group(1)))
        .toList();
  }

  /** Has a folder for each application, and in that one for each container. */
  public Path containerLogs() {
    return folder.resolve("logs");
  }

  @Override
  public void close() {
    for (Process daemon : daemons) {
      List<ProcessHandle> containers = daemon.descendants().toList();
      daemon.destroyForcibly().onExit().join();
      containers.forEach(ProcessHandle::destroyForcibly);
    }
  }

  private Map<String, String> site() throws IOException {
    Map<String, String> site = new LinkedHashMap<>();
    for (String address : ADDRESSES) {
      site.put("yarn." + address, "localhost:" + Network.freePort());
    }
    site.put("yarn.nodemanager.local-dirs", folder.resolve("local").toString());
    site.put("yarn.nodemanager.log-dirs", containerLogs().toString());
    site.put("hadoop.tmp.dir", folder.resolve("tmp").toString());
    site.put("yarn.nodemanager.env-whitelist", "JAVA_HOME,PATH,LANG,SPARK_LOCAL_IP");
    site.put("yarn.nodemanager.resource.memory-mb", "16384");
    site.put("yarn.nodemanager.pmem-check-enabled", "true");
    site.put("yarn.nodemanager.vmem-check-enabled", "true");
    site.put("yarn.nodemanager.disk-health-checker.enable", "false");
    site.put("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "200");
    // So that no rounding gives a container room that it did not ask for.
    site.put("yarn.scheduler.minimum-allocation-mb", "64");
    return site;
  }

  private void writeSite(String name, Map<String, String> settings) throws IOException {
    Files.writeString(
        conf.resolve(name),
        settings.entrySet().stream()
            .map(
                each ->
                    "<property><name>%s</name><value><![CDATA[%s]]></value></property>"
                        .formatted(each.getKey(), each.getValue()))
            .collect(Collectors.joining("\n", "<configuration>\n", "\n</configuration>\n")));
  }

  private Process start(String daemon, String classPath) throws IOException {
    Process process =
        new Command(
                Command.JAVA,
                "-Xmx400m",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "--add-opens=java.base/java.lang=ALL-UNNAMED",
                "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "-Dlog4j2.configurationFile=classpath:org/apache/spark/log4j2-defaults.properties",
                "-cp",
                conf + ":" + sparkHome.resolve("jars/*") + ":" + classPath,
                "org.apache.hadoop.yarn.server." + daemon)
            .loggingTo(log(daemon))
            .environment(
                Map.of("JAVA_HOME", System.getProperty("java.home"), "SPARK_LOCAL_IP", "127.0.0.1"))
            .start();
    daemons.add(process);
    return process;
  }

  private Path log(String daemon) {
    return folder.resolve(daemon + ".log");
  }
}

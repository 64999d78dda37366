package io.weft.spark.testing;

import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.testbed.Command;
import io.weft.testbed.Host;
import io.weft.testbed.Network;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.network.util.JavaUtils;

/**
 * Stands in for a node: it runs the command of each of Spark's pods, as Spark's image would, in
 * namespaces of its own and under the pod's memory limit.
 */
public final class Kubelet implements AutoCloseable {
  /** A pod that was started. */
  public record Pod(JsonNode spec, Process process, Path cgroup) {
    public JsonNode container() {
      return spec.at("/spec/containers/0");
    }

    public String memoryLimit() {
      return container().at("/resources/limits/memory").asText();
    }
  }

  private final KubernetesApi api;
  private final Network network;
  private final Path volume;
  private final Path folder;
  private final Map<String, Pod> pods = new LinkedHashMap<>();
  private final List<Host> hosts = new ArrayList<>();

  /** Pods share nothing but {@code volume}, a folder in /dev/shm. */
  public Kubelet(KubernetesApi api, Network network, Path volume, Path folder) throws IOException {
    this.api = api;
    this.network = network;
    this.volume = volume;
    this.folder = folder;
    Files.createDirectories(emptyDir());
    Files.writeString(
        folder.resolve("hosts"),
        "127.0.0.1 localhost " + InetAddress.getLocalHost().getHostName() + "\n");
  }

  /** Starts pods as they are requested, until the first has ended. Returns them in that order. */
  public List<Pod> runUntilTheDriverEnds() throws IOException, InterruptedException {
    while (pods.isEmpty() || pods.values().iterator().next().process().isAlive()) {
      for (JsonNode pod : api.get(KubernetesApi.NAMESPACE + "/pods").get("items")) {
        String name = pod.at("/metadata/name").asText();
        if (!pods.containsKey(name) && hasItsConfigMaps(pod)) {
          pods.put(name, start(name, pod));
        }
      }
      Thread.sleep(300);
    }
    return List.copyOf(pods.values());
  }

  @Override
  public void close() {
    hosts.forEach(Host::close);
    pods.values().forEach(pod -> await().until(pod.cgroup().toFile()::delete));
  }

  /** Spark may request a pod before them. */
  private boolean hasItsConfigMaps(JsonNode pod) throws IOException, InterruptedException {
    List<String> made = api.get(KubernetesApi.NAMESPACE + "/configmaps").findValuesAsText("name");
    return pod.at("/spec/volumes").findValues("configMap").stream()
        .allMatch(map -> made.contains(map.get("name").asText()));
  }

  /** Every pod sees a folder of its own there. */
  private Path emptyDir() {
    return folder.resolve("empty-dir");
  }

  private Pod start(String name, JsonNode pod) throws IOException, InterruptedException {
    Host host = network.addPod(volume);
    hosts.add(host);
    host.run("mkdir data; mount --bind data '" + emptyDir() + "'");
    JsonNode container = pod.at("/spec/containers/0");
    Map<String, String> env = environment(name, container, host);
    env.put("SPARK_CONF_DIR", mountConfigMaps(pod, host).toString());
    boolean isDriver = container.at("/args/0").asText().equals("driver");
    if (isDriver) {
      String service =
          api.get(KubernetesApi.NAMESPACE + "/services?labelSelector=spark-app-selector")
              .at("/items/0/metadata/name")
              .asText();
      Files.writeString(
          folder.resolve("hosts"),
          host.address() + " " + service + ".default.svc\n",
          StandardOpenOption.APPEND);
    }

    Path cgroup =
        Cgroups.child(
            JavaUtils.byteStringAsBytes(
                container.at("/resources/limits/memory").asText().replace("i", "")));
    List<String> command = new ArrayList<>(Cgroups.enter(cgroup));
    command.addAll(isDriver ? driverCommand(container, env) : executorCommand(env));
    Process process =
        host.start(
            new Command(command).loggingTo(host.folder().resolve(name + ".log")).environment(env));
    api.send(
        "PATCH",
        KubernetesApi.NAMESPACE + "/pods/" + name + "/status",
        "application/merge-patch+json",
        "{\"status\": {\"phase\": \"Running\"}}");
    return new Pod(pod, process, cgroup);
  }

  private Map<String, String> environment(String name, JsonNode container, Host host) {
    Map<String, String> env = new HashMap<>();
    for (JsonNode variable : container.path("env")) {
      env.put(
          variable.get("name").asText(),
          switch (variable.at("/valueFrom/fieldRef/fieldPath").asText()) {
            case "status.podIP" -> host.address();
            case "metadata.name" -> name;
            default -> variable.path("value").asText();
          });
    }
    env.put("SPARK_LOCAL_DIRS", emptyDir().toString());
    env.put("SPARK_HOME", SparkSubmit.home().toString());
    env.put("JAVA_TOOL_OPTIONS", "-Djdk.net.hosts.file=" + folder.resolve("hosts"));
    return env;
  }

  private Path mountConfigMaps(JsonNode pod, Host host) throws IOException, InterruptedException {
    Path conf = Files.createDirectory(host.folder().resolve("conf"));
    for (JsonNode map : pod.at("/spec/volumes").findValues("configMap")) {
      JsonNode data =
          api.get(KubernetesApi.NAMESPACE + "/configmaps/" + map.get("name").asText()).path("data");
      for (JsonNode item : map.path("items")) {
        Files.writeString(
            conf.resolve(item.get("path").asText()),
            data.get(item.get("key").asText())
                .asText()
                .replace("/opt/spark/pod-template", conf.toString()));
      }
    }
    return conf;
  }

  private static List<String> driverCommand(JsonNode container, Map<String, String> env) {
    List<String> command = new ArrayList<>();
    container
        .get("args")
        .forEach(
            word ->
                command.add(word.asText().replace("/opt/spark/conf", env.get("SPARK_CONF_DIR"))));
    command.set(0, SparkSubmit.home().resolve("bin/spark-submit").toString());
    command.addAll(
        1,
        List.of(
            "--deploy-mode",
            "client",
            "--conf",
            "spark.driver.bindAddress=" + env.get("SPARK_DRIVER_BIND_ADDRESS")));
    return command;
  }

  private static List<String> executorCommand(Map<String, String> env) {
    List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java"));
    for (int i = 0; env.containsKey("SPARK_JAVA_OPT_" + i); i++) {
      command.add(env.get("SPARK_JAVA_OPT_" + i));
    }
    command.addAll(
        List.of(
            "-Xms" + env.get("SPARK_EXECUTOR_MEMORY"),
            "-Xmx" + env.get("SPARK_EXECUTOR_MEMORY"),
            "-cp",
            SparkSubmit.home() + "/jars/*",
            "org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend",
            "--driver-url",
            env.get("SPARK_DRIVER_URL"),
            "--executor-id",
            env.get("SPARK_EXECUTOR_ID"),
            "--cores",
            env.get("SPARK_EXECUTOR_CORES"),
            "--app-id",
            env.get("SPARK_APPLICATION_ID"),
            "--hostname",
            env.get("SPARK_EXECUTOR_POD_IP"),
            "--resourceProfileId",
            env.get("SPARK_RESOURCE_PROFILE_ID"),
            "--podName",
            env.get("SPARK_EXECUTOR_POD_NAME")));
    return command;
  }
}

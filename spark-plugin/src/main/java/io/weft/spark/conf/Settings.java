package io.weft.spark.conf;

import io.weft.fabric.transport.TransportProvider;
import io.weft.nativeloader.memfabric.Smem;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.apache.spark.network.util.JavaUtils;

/** Every setting, with its default and its spellings. */
public final class Settings {
  static final String PREFIX = "spark.weft.";

  private static final List<String> KNOWN_TRANSPORTS =
      List.of("shm", "spark", "cuda", "hip", "memfabric", "ucx");

  private static final String PCI_ADDRESS =
      "(\\p{XDigit}{4,8}:)?\\p{XDigit}{2}:\\p{XDigit}{2}\\.[0-7]";

  private static final long SMALLEST_SIZE = 1 << 20;

  public static final Setting<Long> HEAP_SIZE = size("heap.size");
  public static final Setting<Long> DEVICE_SIZE = size("device.size");
  public static final Setting<Path> HEAP_DIRECTORY = path("heap.directory");
  public static final Setting<String> MEMORY = choice("memory", "host", "device");
  public static final Setting<List<String>> TRANSPORTS =
      new Setting<>(
          PREFIX + "transports",
          "shm,spark",
          "a comma-separated list from " + String.join(", ", KNOWN_TRANSPORTS),
          Settings::parseTransports);
  public static final Setting<Boolean> SHUFFLE_ENABLED = flag("shuffle.enabled", true);
  public static final Setting<Boolean> BROADCAST_ENABLED = flag("broadcast.enabled", true);
  public static final Setting<String> EXCHANGE = choice("exchange", "auto", "rows", "arrow");
  public static final Setting<Boolean> STRICT = flag("strict", false);
  public static final Setting<Integer> PORT =
      new Setting<>(PREFIX + "port", "0", "0, or a port from 1024 to 65535", Settings::parsePort);
  public static final Setting<List<Path>> LIBRARY_PATH =
      new Setting<>(
          PREFIX + "library.path",
          "",
          "folders separated by colons or commas",
          text -> items(text, "[,:]").map(Path::of).toList());
  public static final Setting<Path> REPORT_PATH = path("report.path");
  public static final Setting<Duration> TEAM_TIMEOUT =
      new Setting<>(
          PREFIX + "team.timeout",
          "120s",
          "a positive time, such as 500ms, 30s or 10min",
          Settings::parseTime);

  public static final Setting<Boolean> UCX_TRUSTED_NETWORK = flag("ucx.trustedNetwork", false);
  public static final Setting<Integer> MEMFABRIC_WORLD_SIZE =
      new Setting<>(
          PREFIX + "memfabric.worldSize",
          "64",
          "a number from 1 to " + Smem.LARGEST_WORLD,
          text -> {
            int size = Integer.parseInt(text);
            return require(size >= 1 && size <= Smem.LARGEST_WORLD, size);
          });
  public static final Setting<String> MEMFABRIC_PROTOCOL =
      new Setting<>(
          PREFIX + "memfabric.protocol",
          null,
          "one of tcp, rdma, sdma, device-rdma",
          text -> oneOf(text, List.of("tcp", "rdma", "sdma", "device-rdma")));
  public static final Setting<List<String>> DOCA_NIC = pciAddresses("doca.nic");
  public static final Setting<List<String>> DOCA_GPU = pciAddresses("doca.gpu");

  static final List<Setting<?>> ALL =
      List.of(
          HEAP_SIZE,
          DEVICE_SIZE,
          HEAP_DIRECTORY,
          MEMORY,
          TRANSPORTS,
          SHUFFLE_ENABLED,
          BROADCAST_ENABLED,
          EXCHANGE,
          STRICT,
          PORT,
          LIBRARY_PATH,
          REPORT_PATH,
          TEAM_TIMEOUT,
          UCX_TRUSTED_NETWORK,
          MEMFABRIC_WORLD_SIZE,
          MEMFABRIC_PROTOCOL,
          DOCA_NIC,
          DOCA_GPU);

  private Settings() {}

  private static Setting<Long> size(String name) {
    return new Setting<>(
        PREFIX + name,
        null,
        "a size of at least 1m, such as 512m or 2g",
        text -> {
          long bytes = JavaUtils.byteStringAsBytes(text);
          return require(bytes >= SMALLEST_SIZE, bytes);
        });
  }

  private static Setting<Path> path(String name) {
    return new Setting<>(
        PREFIX + name,
        null,
        "a path on the local file system",
        text -> {
          Path path = text.startsWith("file:") ? Path.of(java.net.URI.create(text)) : Path.of(text);
          return require(!text.isEmpty() && !text.matches("(?!file:)\\w+://.*"), path);
        });
  }

  private static Setting<List<String>> pciAddresses(String name) {
    return new Setting<>(
        PREFIX + name,
        "",
        "PCIe addresses such as 0000:3b:00.0, separated by commas",
        text ->
            items(text.toLowerCase(Locale.ROOT), ",")
                .map(item -> require(item.matches(PCI_ADDRESS), item))
                .toList());
  }

  private static Setting<Boolean> flag(String name, boolean byDefault) {
    return new Setting<>(
        PREFIX + name,
        String.valueOf(byDefault),
        "true or false",
        text -> oneOf(text, List.of("true", "false")).equals("true"));
  }

  /** The first choice is the default. */
  private static Setting<String> choice(String name, String... choices) {
    return new Setting<>(
        PREFIX + name,
        choices[0],
        "one of " + String.join(", ", choices),
        text -> oneOf(text, List.of(choices)));
  }

  private static String oneOf(String text, List<String> choices) {
    String choice = text.toLowerCase(Locale.ROOT);
    return require(choices.contains(choice), choice);
  }

  /** A bare number is seconds, as in Spark's own time-outs. */
  private static Duration parseTime(String text) {
    long millis = JavaUtils.timeStringAsMs(text.matches("\\d+") ? text + "s" : text);
    return require(millis > 0, Duration.ofMillis(millis));
  }

  private static int parsePort(String text) {
    int port = Integer.parseInt(text);
    return require(port == 0 || (port >= 1024 && port <= 65535), port);
  }

  private static List<String> parseTransports(String text) {
    List<String> names = items(text.toLowerCase(Locale.ROOT), ",").distinct().toList();
    return require(!names.isEmpty() && names.stream().allMatch(Settings::isTransport), names);
  }

  private static boolean isTransport(String name) {
    return KNOWN_TRANSPORTS.contains(name) || TransportProvider.named(name).isPresent();
  }

  private static Stream<String> items(String text, String separator) {
    return Arrays.stream(text.split(separator)).map(String::strip).filter(item -> !item.isEmpty());
  }

  private static <T> T require(boolean valid, T value) {
    if (!valid) {
      throw new IllegalArgumentException("not accepted: " + value);
    }
    return value;
  }
}

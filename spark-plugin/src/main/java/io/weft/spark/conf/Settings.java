package io.weft.spark.conf;

import io.weft.fabric.transport.TransportProvider;
import io.weft.nativeloader.memfabric.Smem;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.spark.network.util.JavaUtils;

/** Every setting, with its default, its spellings and its row in {@code docs/settings.md}. */
public final class Settings {
  static final String PREFIX = "spark.weft.";

  private static final List<String> KNOWN_TRANSPORTS =
      List.of("shm", "spark", "cuda", "hip", "memfabric", "ucx");

  private static final String PCI_ADDRESS =
      "(\\p{XDigit}{4,8}:)?\\p{XDigit}{2}:\\p{XDigit}{2}\\.[0-7]";

  private static final long SMALLEST_SIZE = 1 << 20;
  private static final Pattern AMOUNT =
      Pattern.compile("(\\d{1,19}(?:\\.\\d{1,19})?|\\.\\d{1,19})\\h*([a-z]*)");

  public static final Setting<Boolean> ENABLED =
      flag("enabled", true)
          .perQuery()
          .meaning(
              "`false` leaves every shuffle, plan and broadcast to Spark. A job's own calls of Weft's API go on working");

  public static final Setting<Long> HEAP_SIZE =
      size("heap.size", /* mayBeZero= */ true)
          .meaning(
              "The size of Weft's memory in each process. Unset means [a share of what is free](memory.md#the-default-size). On YARN and Kubernetes it means 0, and Weft then [uses files](memory.md#with-no-memory-of-its-own)");

  public static final Setting<Long> DEVICE_SIZE =
      size("device.size", /* mayBeZero= */ false)
          .meaning(
              "The most that one process holds on each accelerator. [Use GPUs](accelerators.md#how-much-memory-weft-takes) explains the default");

  public static final Setting<Path> HEAP_DIRECTORY =
      path("heap.directory")
          .meaning(
              "A tmpfs folder through which [containers share Weft's memory](memory.md#sharing-memory-between-containers)");

  public static final Setting<String> MEMORY =
      choice("memory", "host", "device")
          .meaning(
              "`device` puts shuffles and broadcasts in [accelerator memory](accelerators.md). It also puts `cuda,hip` in front of the default transports");

  public static final Setting<List<String>> TRANSPORTS =
      new Setting<>(
              PREFIX + "transports",
              "shm,spark",
              "a comma-separated list from " + String.join(", ", KNOWN_TRANSPORTS),
              Settings::parseTransports)
          .meaning(
              "The ways to reach another process's memory, in order of preference. Without `spark`, executors that cannot map each other fail the job");

  public static final Setting<Boolean> SHUFFLE_ENABLED =
      flag("shuffle.enabled", true).perQuery().meaning("`false` leaves shuffles to Spark");

  public static final Setting<Boolean> BROADCAST_ENABLED =
      flag("broadcast.enabled", true)
          .perQuery()
          .meaning(
              "`false` leaves [broadcasts](sql.md#broadcasts) to Spark, except for [Arrow"
                  + " batches](api.md#broadcast-a-batch), which Spark cannot send");

  public static final Setting<Long> BROADCAST_MIN_SIZE =
      new Setting<>(PREFIX + "broadcast.minSize", "256k", "a size", Settings::parseSize)
          .meaning("Spark broadcasts any object that serializes to less than this");

  public static final Setting<String> EXCHANGE =
      choice("exchange", "auto", "rows", "arrow")
          .perQuery()
          .meaning("How [SQL's shuffles](sql.md#rows-or-arrow) carry their data");

  public static final Setting<Boolean> HASH_JOIN_ENABLED =
      flag("hashJoin.enabled", true)
          .perQuery()
          .meaning(
              "`false` keeps Spark's merge joins, in place of [Weft's merge join and hash join](sql.md#joins)");

  public static final Setting<Boolean> SORT_ENABLED =
      flag("sort.enabled", true)
          .perQuery()
          .meaning("`false` leaves [sorts](sql.md#sorts) to Spark's sorter");

  public static final Setting<Boolean> AGGREGATE_ENABLED =
      flag("aggregate.enabled", true)
          .perQuery()
          .meaning("`false` leaves [aggregates](sql.md#aggregates) to Spark");

  public static final Setting<Boolean> PYTHON_UDFS_ENABLED =
      flag("python.udfs.enabled", true)
          .perQuery()
          .meaning(
              "`false` leaves the conversions for [pandas and Arrow functions](python.md#pandas-and-arrow-functions) to Spark");
  public static final Setting<Boolean> STRICT =
      flag("strict", false)
          .meaning(
              "`true` fails the job where Weft would have to leave shuffles or broadcasts to Spark, or to do without an accelerator. Spilling, the `spark` transport and operators left to Spark are not failures");

  public static final Setting<Integer> PORT =
      new Setting<>(PREFIX + "port", "0", "0, or a port from 1024 to 65535", Settings::parsePort)
          .meaning(
              "Weft's port in each process, where 0 means any. If the port is taken, Weft tries the next ones, up to `spark.port.maxRetries`");

  public static final Setting<List<Path>> LIBRARY_PATH =
      new Setting<>(
              PREFIX + "library.path",
              "",
              "folders separated by colons or commas",
              text -> items(text, "[,:]").map(Path::of).toList())
          .meaning("Weft searches these folders first for native libraries");

  public static final Setting<Path> REPORT_PATH =
      path("report.path")
          .meaning(
              "Where the driver writes the [report](monitoring.md#the-report) when the application ends");

  public static final Setting<Duration> TEAM_TIMEOUT =
      new Setting<>(
              PREFIX + "team.timeout",
              "120s",
              "a positive time, such as 500ms, 30s or 10min",
              Settings::parseTime)
          .meaning("How long a [team](api.md#teams)'s member waits for another");

  public static final Setting<Boolean> UCX_TRUSTED_NETWORK =
      flag("ucx.trustedNetwork", false)
          .meaning(
              "Allows `ucx` under Spark's authentication or network encryption, which it [bypasses](clusters.md#ucx)");

  public static final Setting<Integer> MEMFABRIC_WORLD_SIZE =
      new Setting<>(
              PREFIX + "memfabric.worldSize",
              "64",
              "a number from 1 to " + Smem.LARGEST_WORLD,
              text -> {
                int size = Integer.parseInt(text);
                return require(size >= 1 && size <= Smem.LARGEST_WORLD, size);
              })
          .meaning("How many executors can ever join MemFabric");

  public static final Setting<String> MEMFABRIC_PROTOCOL =
      new Setting<>(
              PREFIX + "memfabric.protocol",
              null,
              "one of tcp, rdma, sdma, device-rdma",
              text -> oneOf(text, List.of("tcp", "rdma", "sdma", "device-rdma")))
          .meaning("Unset means `tcp`, or `sdma` with `memory=device`");

  public static final Setting<List<String>> DOCA_NIC =
      pciAddresses("doca.nic")
          .meaning("The network cards that copy for those GPUs, in the same order");

  public static final Setting<List<String>> DOCA_GPU =
      pciAddresses("doca.gpu").meaning("The GPUs that DOCA copies for");

  static final List<Setting<?>> ALL =
      List.of(
          ENABLED,
          HEAP_SIZE,
          HEAP_DIRECTORY,
          TRANSPORTS,
          SHUFFLE_ENABLED,
          BROADCAST_ENABLED,
          BROADCAST_MIN_SIZE,
          EXCHANGE,
          HASH_JOIN_ENABLED,
          SORT_ENABLED,
          AGGREGATE_ENABLED,
          PYTHON_UDFS_ENABLED,
          STRICT,
          PORT,
          REPORT_PATH,
          TEAM_TIMEOUT,
          LIBRARY_PATH,
          UCX_TRUSTED_NETWORK,
          MEMORY,
          DEVICE_SIZE,
          MEMFABRIC_WORLD_SIZE,
          MEMFABRIC_PROTOCOL,
          DOCA_GPU,
          DOCA_NIC);

  private Settings() {}

  private static Setting<Long> size(String name, boolean mayBeZero) {
    return new Setting<>(
        PREFIX + name,
        null,
        "a size of at least 1m, such as 512m, 1.5g or 2GiB" + (mayBeZero ? ", or 0" : ""),
        text -> {
          long bytes = parseSize(text);
          return require(bytes >= SMALLEST_SIZE || (mayBeZero && bytes == 0), bytes);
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
    long millis =
        amount(
                text,
                unit ->
                    JavaUtils.timeStringAs(
                        "1" + (unit.isEmpty() ? "s" : unit), TimeUnit.MICROSECONDS))
            / 1000;
    return require(millis > 0, Duration.ofMillis(millis));
  }

  private static long parseSize(String text) {
    return amount(
        text, unit -> JavaUtils.byteStringAsBytes("1" + unit.replaceFirst("(?<=.)ib?$", "")));
  }

  /** A number, whole or not, times what its unit stands for. */
  private static long amount(String text, ToLongFunction<String> unit) {
    Matcher parts = AMOUNT.matcher(text.toLowerCase(Locale.ROOT));
    require(parts.matches(), text);
    return new BigDecimal(parts.group(1))
        .multiply(BigDecimal.valueOf(unit.applyAsLong(parts.group(2))))
        .toBigInteger()
        .longValueExact();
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

package io.weft.spark.conf;

import io.weft.fabric.transport.gpu.GpuTransport;
import io.weft.nativeloader.LibraryLoader;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.commons.text.similarity.LevenshteinDistance;
import org.apache.spark.SparkConf;
import scala.Tuple2;

/** Weft's settings, checked. These are the values with which the application starts. */
public final class WeftConf {
  private static final List<String> KNOWN = Settings.ALL.stream().map(Setting::key).toList();

  private final SparkConf spark;
  private final Set<String> warnedOf = ConcurrentHashMap.newKeySet();

  /** Throws {@link IllegalArgumentException} for a bad value, naming it and what is accepted. */
  public WeftConf(SparkConf spark) {
    this.spark = spark;
    Settings.ALL.forEach(setting -> setting.read(spark));
    if (get(Settings.DOCA_NIC).size() != get(Settings.DOCA_GPU).size()) {
      throw new IllegalArgumentException(
          "%s is '%s'. It must have one address for each of %s, which is '%s'."
              .formatted(
                  Settings.DOCA_NIC.key(),
                  spark.get(Settings.DOCA_NIC.key(), ""),
                  Settings.DOCA_GPU.key(),
                  spark.get(Settings.DOCA_GPU.key(), "")));
    }
  }

  public SparkConf spark() {
    return spark;
  }

  /** For a setting that has a default. */
  public <T> T get(Setting<T> setting) {
    return setting.read(spark).orElseThrow();
  }

  public <T> Optional<T> find(Setting<T> setting) {
    return setting.read(spark);
  }

  /** Under encryption Spark keeps data in the clear in memory, but never in a file with a name. */
  public Optional<Path> heapDirectory() {
    return find(Settings.HEAP_DIRECTORY).filter(folder -> !encryptsIo(spark));
  }

  public static boolean encryptsIo(SparkConf spark) {
    return spark.getBoolean("spark.io.encryption.enabled", false);
  }

  /** Whether the driver is the only executor too. */
  public boolean isLocal() {
    return spark.get("spark.master", "").matches("local(\\[.*)?");
  }

  public boolean wantsDeviceMemory() {
    return get(Settings.MEMORY).equals("device");
  }

  /** In order of preference. The default depends on the memory. */
  public List<String> transports() {
    List<String> named = get(Settings.TRANSPORTS);
    return wantsDeviceMemory() && !spark.contains(Settings.TRANSPORTS.key())
        ? Stream.concat(GpuTransport.NAMES.stream(), named.stream()).toList()
        : named;
  }

  /** The first of Spark's settings that is on, of those that protect data between processes. */
  public Optional<String> networkSecurity() {
    return Stream.of(
            "spark.authenticate",
            "spark.network.crypto.enabled",
            "spark.ssl.rpc.enabled",
            "spark.io.encryption.enabled")
        .filter(key -> spark.getBoolean(key, false))
        .findFirst();
  }

  public LibraryLoader libraries() {
    return new LibraryLoader(get(Settings.LIBRARY_PATH));
  }

  /** Each card's PCIe address, by that of its GPU. */
  public Map<String, String> docaNics() {
    Map<String, String> nics = new HashMap<>();
    List<String> gpus = get(Settings.DOCA_GPU);
    for (int i = 0; i < gpus.size(); i++) {
      nics.put(gpus.get(i), get(Settings.DOCA_NIC).get(i));
    }
    return nics;
  }

  /** One warning for each {@code spark.weft.*} key that does not exist, and has had none yet. */
  public List<String> unknownKeyWarnings() {
    return unknownKeyWarnings(Arrays.stream(spark.getAll()).map(Tuple2::_1));
  }

  /** The same for the keys of a session. */
  public List<String> unknownKeyWarnings(Stream<String> keys) {
    return keys.filter(
            key -> key.strip().regionMatches(true, 0, Settings.PREFIX, 0, Settings.PREFIX.length()))
        .filter(key -> !KNOWN.contains(key) && warnedOf.add(key))
        .sorted()
        .map(key -> "Weft has no setting %s. Did you mean %s?".formatted(key, nearest(key)))
        .toList();
  }

  private static String nearest(String key) {
    String lowerCase = key.toLowerCase(Locale.ROOT);
    LevenshteinDistance distance = LevenshteinDistance.getDefaultInstance();
    return Collections.min(KNOWN, Comparator.comparing(other -> distance.apply(lowerCase, other)));
  }
}

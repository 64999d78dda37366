package io.weft.spark.conf;

import java.util.Optional;
import org.apache.spark.SparkConf;

/** The memory that YARN or Kubernetes grants one of Spark's processes beyond the JVM's heap. */
public final class ContainerRequest {
  private static final long SPARKS_LEAST_OVERHEAD = 384L << 20;
  private static final String SPARKS_OVERHEAD_FACTOR = "0.1";

  /** Survives in a configuration that is copied to start another context. */
  private static final String ALREADY_ADDED = "spark.plugins.internal.weft.addedOverhead";

  private final SparkConf conf;
  private final String prefix;

  private ContainerRequest(SparkConf conf, String prefix) {
    this.conf = conf;
    this.prefix = prefix;
  }

  /** Empty where the cluster manager does not hold the process to a request. */
  public static Optional<ContainerRequest> of(SparkConf conf, boolean isDriver) {
    boolean managed = isYarn(conf) || conf.get("spark.master", "").startsWith("k8s:");
    // In its pod, a driver is submitted again in client mode.
    boolean contained =
        !isDriver
            || conf.get("spark.submit.deployMode", "").equals("cluster")
            || conf.getBoolean("spark.kubernetes.submitInDriver", false);
    return managed && contained
        ? Optional.of(new ContainerRequest(conf, isDriver ? "spark.driver." : "spark.executor."))
        : Optional.empty();
  }

  public static boolean isYarn(SparkConf conf) {
    return conf.get("spark.master", "").equals("yarn");
  }

  /** The part of the overhead beyond Spark's default, which the JVM needs for itself. */
  public long spareBytes() {
    return Math.max(0, overhead() - defaultOverhead());
  }

  /** The rest of the overhead. */
  public long jvmsBytes() {
    return overhead() - spareBytes();
  }

  /** Raises the overhead by {@code bytes}, since what the user asked for has its own purpose. */
  public void add(long bytes) {
    long mebibytes = (bytes + (1 << 20) - 1) >> 20;
    long without = (overhead() >> 20) - conf.getLong(ALREADY_ADDED, 0);
    conf.set(overheadKey(), (Math.max(without, defaultOverhead() >> 20) + mebibytes) + "m");
    conf.set(ALREADY_ADDED, String.valueOf(mebibytes));
  }

  /** The setting that would leave {@code bytes} spare. */
  public String settingFor(long bytes) {
    return overheadKey() + "=" + ((defaultOverhead() + bytes) >> 20) + "m";
  }

  private String overheadKey() {
    return prefix + "memoryOverhead";
  }

  private long overhead() {
    if (conf.contains(overheadKey())) {
      return mebibytes(overheadKey(), "0");
    }
    long least = mebibytes(prefix + "minMemoryOverhead", "384m");
    return Math.max(
        least, shareOfMemory(conf.get(prefix + "memoryOverheadFactor", defaultFactor())));
  }

  private long defaultOverhead() {
    return Math.max(SPARKS_LEAST_OVERHEAD, shareOfMemory(defaultFactor()));
  }

  /** Kubernetes raises this for Python and R, whose workers live in the overhead. */
  private String defaultFactor() {
    return conf.get("spark.kubernetes.memoryOverheadFactor", SPARKS_OVERHEAD_FACTOR);
  }

  private long shareOfMemory(String factor) {
    long memory = mebibytes(prefix + "memory", "1g") >> 20;
    return (long) (memory * Double.parseDouble(factor)) << 20;
  }

  private long mebibytes(String key, String byDefault) {
    return conf.getSizeAsMb(key, byDefault) << 20;
  }
}

package io.weft.spark.conf;

import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.HeapSizing;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.heap.SystemMemory;
import java.util.Optional;
import org.apache.spark.SparkConf;

/** How much one of Spark's processes lets its heap commit, so that Weft never gets it killed. */
public final class HeapBudget implements MemoryBudget {

  /**
   * What is known of the process.
   *
   * @param hostShare its part of the host's processors, from 0 to 1
   */
  public record Jvm(boolean isDriver, long maxHeap, double hostShare) {}

  /** Kept free even when every promise is met, for as long as giving back takes. */
  private static final long LARGEST_MARGIN = 2L << 30;

  private final SystemMemory system;
  private final Optional<Neighbours> neighbours;
  private final long jvmBytes;
  private final long pythonBytes;
  private final long limit;
  private final boolean takesHalf;

  public HeapBudget(WeftConf conf, Jvm jvm, SystemMemory system) {
    SparkConf spark = conf.spark();
    long offHeap =
        spark.getBoolean("spark.memory.offHeap.enabled", false)
            ? spark.getSizeAsBytes("spark.memory.offHeap.size", "0")
            : 0;
    this.system = system;
    this.jvmBytes = HeapSizing.jvmBytes(jvm.maxHeap()) + offHeap;
    this.pythonBytes = spark.getSizeAsMb("spark.executor.pyspark.memory", "0") << 20;
    Optional<ContainerRequest> container = ContainerRequest.of(spark, jvm.isDriver());

    // A cluster manager has budgeted for the containers beside this one.
    this.neighbours =
        container.isPresent() ? Optional.empty() : Optional.of(new Neighbours(system));
    this.takesHalf = container.isEmpty() && conf.find(Settings.HEAP_SIZE).isEmpty();
    if (container.isPresent()) {
      this.limit = limitIn(container.get(), conf);
    } else {
      long share =
          HeapSizing.defaultLimit(totalMemory(system), jvm.hostShare(), jvmBytes + pythonBytes);
      // The executors may have divided this very host among themselves.
      boolean isBesideExecutors = jvm.isDriver() && !conf.isLocal();
      this.limit = conf.find(Settings.HEAP_SIZE).orElse(isBesideExecutors ? share / 2 : share);
    }
  }

  /** The limit under a cluster manager that enforces {@code request}. */
  public static long limitIn(ContainerRequest request, WeftConf conf) {
    long spare = request.spareBytes();
    return conf.find(Settings.HEAP_SIZE).map(size -> Math.min(size, spare)).orElse(spare / 2);
  }

  @Override
  public long limit() {
    return limit;
  }

  @Override
  public long headroom() {
    long spare =
        system.pools().stream()
            .mapToLong(pool -> pool.available() - keptFree(pool))
            .min()
            .orElse(SystemMemory.UNLIMITED);
    // Each byte that is taken then also raises what is kept free.
    return Math.max(0, takesHalf ? spare / 2 : spare);
  }

  /**
   * It begins well beyond where {@link #headroom} ends, or a heap would grow and shrink in turn.
   */
  @Override
  public long shortfall() {
    return system.pools().stream()
        .mapToLong(pool -> keptFree(pool) / 4 * 3 - pool.available())
        .reduce(0, Math::max);
  }

  private long keptFree(SystemMemory.Pool pool) {
    // The JVMs and Python have been promised memory that they have not touched yet.
    Runtime jvm = Runtime.getRuntime();
    long promised =
        Math.max(jvmBytes - system.residentPrivate(), jvm.maxMemory() - jvm.totalMemory())
            + pythonBytes
            + neighbours.map(others -> others.promisedIn(pool)).orElse(0L);
    long margin = Math.min(pool.total() / 16, LARGEST_MARGIN);
    // By default all heaps together leave as much as they take, for neighbours that nobody can see.
    return Math.max(promised, margin) + (takesHalf ? pool.shared() : 0);
  }

  @Override
  public String remedy(HeapFullException.Limit reached) {
    return switch (reached) {
      case BUDGET -> "raise " + Settings.HEAP_SIZE.key();
      case HEADROOM -> "give the host or container more memory, or the JVM less";
      case SOURCE ->
          "free or enlarge the shared memory, or choose another " + Settings.HEAP_DIRECTORY.key();
    };
  }

  @Override
  public String deviceRemedy() {
    return "raise " + Settings.DEVICE_SIZE.key();
  }

  private static long totalMemory(SystemMemory system) {
    long total = system.total();
    if (total == SystemMemory.UNLIMITED
        && java.lang.management.ManagementFactory.getOperatingSystemMXBean()
            instanceof com.sun.management.OperatingSystemMXBean host) {
      return host.getTotalMemorySize();
    }
    return total;
  }
}

package io.weft.spark.conf;

import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.HeapSizing;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.heap.SystemMemory;
import java.util.Optional;
import java.util.function.LongSupplier;
import org.apache.spark.SparkConf;

/** How much one of Spark's processes lets its heap commit, so that Weft never gets it killed. */
public final class HeapBudget implements MemoryBudget {

  /**
   * What is known of the process.
   *
   * @param hostShare its part of the host's processors, from 0 to 1
   * @param roomInTmpfs how much more memory the files in its local folders can take
   */
  public record Jvm(boolean isDriver, long maxHeap, double hostShare, LongSupplier roomInTmpfs) {}

  /** Kept free even when every promise is met, for as long as giving back takes. */
  private static final long LARGEST_MARGIN = 2L << 30;

  /** With less than this, nearly everything would spill. */
  private static final long USEFUL_HEAP = 64L << 20;

  private final SystemMemory system;
  private final Optional<Neighbours> neighbours;
  private final long jvmBytes;
  private final long pythonBytes;
  private final long limit;
  private final double hostShare;
  private final LongSupplier roomInTmpfs;
  private final boolean executorsMayHaveMemory;
  private final boolean takesHalf;
  private final boolean hasOwnMemory;
  private final boolean limitsDevice;
  private final boolean isBesideRapids;

  public HeapBudget(WeftConf conf, Jvm jvm, SystemMemory system) {
    SparkConf spark = conf.spark();
    long offHeap =
        spark.getBoolean("spark.memory.offHeap.enabled", false)
            ? spark.getSizeAsBytes("spark.memory.offHeap.size", "0")
            : 0;
    this.system = system;
    this.limitsDevice = conf.find(Settings.DEVICE_SIZE).isPresent();
    this.isBesideRapids = SqlAccelerator.of(spark).equals(Optional.of(SqlAccelerator.RAPIDS));
    this.jvmBytes = HeapSizing.jvmBytes(jvm.maxHeap()) + offHeap;
    this.pythonBytes = spark.getSizeAsMb("spark.executor.pyspark.memory", "0") << 20;
    Optional<ContainerRequest> container = ContainerRequest.of(spark, jvm.isDriver());

    // A cluster manager has budgeted for the containers beside this one.
    this.neighbours =
        container.isPresent() ? Optional.empty() : Optional.of(new Neighbours(system));
    this.hostShare = jvm.hostShare();
    this.roomInTmpfs = jvm.roomInTmpfs();
    this.executorsMayHaveMemory =
        conf.find(Settings.HEAP_SIZE)
            .map(size -> size > 0)
            .orElse(ContainerRequest.of(spark, /* isDriver= */ false).isEmpty());
    this.takesHalf = container.isEmpty() && conf.find(Settings.HEAP_SIZE).isEmpty();
    long own =
        container.map(request -> limitIn(request, conf)).orElseGet(() -> limitOnHost(conf, jvm));
    this.hasOwnMemory = isUseful(own, conf);
    long overhead =
        container
            .map(ContainerRequest::jvmsBytes)
            .orElse(HeapSizing.jvmBytes(jvm.maxHeap()) - jvm.maxHeap());
    this.limit = hasOwnMemory ? own : overhead / 4;
  }

  private long limitOnHost(WeftConf conf, Jvm jvm) {
    long share =
        HeapSizing.defaultLimit(totalMemory(system), jvm.hostShare(), jvmBytes + pythonBytes);
    // The executors may have divided this very host among themselves.
    boolean isBesideExecutors = jvm.isDriver() && !conf.isLocal();
    return conf.find(Settings.HEAP_SIZE).orElse(isBesideExecutors ? share / 2 : share);
  }

  /** By default nothing, since whoever raised a container's overhead had a use for it. */
  public static long limitIn(ContainerRequest request, WeftConf conf) {
    return Math.min(conf.find(Settings.HEAP_SIZE).orElse(0L), request.spareBytes());
  }

  /** Whether a heap with this limit is worth using for shuffles and broadcasts. */
  private static boolean isUseful(long limit, WeftConf conf) {
    return limit > 0
        && limit >= Math.min(conf.find(Settings.HEAP_SIZE).orElse(USEFUL_HEAP), USEFUL_HEAP);
  }

  /**
   * If not, shuffles and broadcasts go through files. The heap is then only for what a job puts
   * there by the API, and borrows a quarter of the JVM's overhead.
   */
  public boolean hasOwnMemory() {
    return hasOwnMemory;
  }

  /** A quarter of this process's part of the free memory, since input is cached there too. */
  public long cacheRoom() {
    return roomInTmpfs.getAsLong() > 0 ? 0 : (long) (system.available() * hostShare / 4);
  }

  /** If not, the settings give no executor memory for shuffles, and none need be asked. */
  public boolean executorsMayHaveMemory() {
    return executorsMayHaveMemory;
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
    return Math.max(0, takesHalf && hasOwnMemory ? spare / 2 : spare);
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
    if (!hasOwnMemory) {
      return jvm.maxMemory() - jvm.totalMemory();
    }
    long promised =
        Math.max(jvmBytes - system.residentPrivate(), jvm.maxMemory() - jvm.totalMemory())
            + pythonBytes
            + neighbours.map(others -> others.promisedIn(pool)).orElse(0L);
    long margin = Math.min(pool.total() / 16, LARGEST_MARGIN);
    // Spilling to a tmpfs takes memory before it frees any.
    long forFiles = Math.min(roomInTmpfs.getAsLong(), limit / 2);
    // By default all heaps together leave as much as they take, for neighbours that nobody can see.
    return Math.max(promised, margin) + forFiles + (takesHalf ? pool.shared() : 0);
  }

  @Override
  public String remedy(HeapFullException.Limit reached) {
    return switch (reached) {
      case BUDGET -> (hasOwnMemory ? "raise " : "set ") + Settings.HEAP_SIZE.key();
      case HEADROOM -> "give the host or container more memory, or the JVM less";
      case SOURCE ->
          "free or enlarge the shared memory, or choose another " + Settings.HEAP_DIRECTORY.key();
    };
  }

  /** For a heap in files, whose pages the kernel takes back by itself. */
  public MemoryBudget inFiles(long filesLimit) {
    return new MemoryBudget() {
      @Override
      public long limit() {
        return filesLimit;
      }

      @Override
      public long headroom() {
        return Long.MAX_VALUE;
      }

      @Override
      public String remedy(HeapFullException.Limit reached) {
        return "set " + Settings.HEAP_SIZE.key();
      }

      @Override
      public String deviceRemedy(HeapFullException.Limit reached) {
        return HeapBudget.this.deviceRemedy(reached);
      }
    };
  }

  @Override
  public String deviceRemedy(HeapFullException.Limit reached) {
    if (reached == HeapFullException.Limit.BUDGET && limitsDevice) {
      return "raise " + Settings.DEVICE_SIZE.key();
    }
    return isBesideRapids
        ? SqlAccelerator.ROOM_BESIDE_RAPIDS
        : "free some of the GPU's memory, such as what PyTorch or CuPy has cached";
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

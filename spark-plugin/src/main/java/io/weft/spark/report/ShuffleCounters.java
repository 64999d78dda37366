package io.weft.spark.report;

import java.io.Serializable;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.util.LongAccumulator;

/**
 * Bytes by path, before compression. They are accumulators, so they reach the driver with each
 * task's result: exact once a job has ended, and at no extra message.
 */
public final class ShuffleCounters implements Serializable {
  /** Stands beside the transports for an executor's reads of its own spill files. */
  public static final String DISK = "disk";

  /** Stands beside them for reads of Spark's own shuffle files. */
  public static final String FILES = "files";

  private static final long serialVersionUID = 1L;

  private final LongAccumulator heapBytes;
  private final LongAccumulator spilledBytes;
  private final LongAccumulator arrowBytes;
  private final LongAccumulator inPlaceBytes;

  /** What executors spilled outside any shuffle task, and told the driver by message. */
  private final AtomicLong evictedBytes = new AtomicLong();

  private final String[] paths;
  private final LongAccumulator[] readBytes;

  public ShuffleCounters(SparkContext context, List<String> transports, boolean readsFiles) {
    this.heapBytes = context.longAccumulator();
    this.spilledBytes = context.longAccumulator();
    this.arrowBytes = context.longAccumulator();
    this.inPlaceBytes = context.longAccumulator();
    this.paths =
        Stream.of(
                transports,
                List.of("shm", "spark", DISK),
                readsFiles ? List.of(FILES) : List.<String>of())
            .flatMap(List::stream)
            .distinct()
            .toArray(String[]::new);
    this.readBytes =
        Arrays.stream(paths).map(path -> context.longAccumulator()).toArray(LongAccumulator[]::new);
  }

  public void addWritten(long toHeap, long toDisk) {
    heapBytes.add(toHeap);
    spilledBytes.add(toDisk);
  }

  public void addArrow(long bytes) {
    arrowBytes.add(bytes);
  }

  public void addInPlace(long bytes) {
    inPlaceBytes.add(bytes);
  }

  /** On the driver. */
  public void addEvicted(long bytes) {
    evictedBytes.addAndGet(bytes);
  }

  public void addRead(String path, long bytes) {
    readBytes[Arrays.asList(paths).indexOf(path)].add(bytes);
  }

  long heapBytes() {
    return heapBytes.sum();
  }

  long spilledBytes() {
    return spilledBytes.sum() + evictedBytes.get();
  }

  long arrowBytes() {
    return arrowBytes.sum();
  }

  long inPlaceBytes() {
    return inPlaceBytes.sum();
  }

  Map<String, Long> readBytes() {
    Map<String, Long> byPath = new LinkedHashMap<>();
    for (int i = 0; i < paths.length; i++) {
      byPath.put(paths[i], readBytes[i].sum());
    }
    return byPath;
  }
}

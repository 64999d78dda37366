package io.weft.spark.conf;

import io.weft.fabric.heap.HeapSizing;
import io.weft.fabric.heap.SystemMemory;
import java.time.Duration;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.network.util.JavaUtils;

/** What the other executors and drivers on this host were promised and have not touched yet. */
final class Neighbours {
  private static final Duration KEPT_FOR = Duration.ofSeconds(3);
  private static final Pattern MAX_HEAP =
      Pattern.compile("-Xmx(\\d{1,12}[kmgt]?)", Pattern.CASE_INSENSITIVE);
  private static final Pattern SPARK_MAIN =
      Pattern.compile(
          "org\\.apache\\.spark\\..*(ExecutorBackend|SparkSubmit|DriverWrapper|ApplicationMaster)");

  private final SystemMemory system;
  private List<SystemMemory.JavaProcess> known = List.of();
  private long staleAtNanos = System.nanoTime();

  Neighbours(SystemMemory system) {
    this.system = system;
  }

  synchronized long promisedIn(SystemMemory.Pool pool) {
    if (System.nanoTime() - staleAtNanos >= 0) {
      // Other JVMs often have a maximum that they never come near.
      known =
          system.otherJavaProcesses().stream()
              .filter(process -> process.command().stream().anyMatch(SPARK_MAIN.asMatchPredicate()))
              .toList();
      staleAtNanos = System.nanoTime() + KEPT_FOR.toNanos();
    }
    return known.stream()
        .filter(process -> pool.isHost() || process.inSameCgroup())
        .mapToLong(Neighbours::promisedTo)
        .sum();
  }

  private static long promisedTo(SystemMemory.JavaProcess process) {
    return process.command().stream()
        .takeWhile(SPARK_MAIN.asMatchPredicate().negate())
        .map(MAX_HEAP::matcher)
        .filter(Matcher::matches)
        .reduce((earlier, later) -> later)
        .map(option -> HeapSizing.jvmBytes(JavaUtils.byteStringAsBytes(option.group(1))))
        .map(bytes -> Math.max(0, bytes - process.residentPrivate()))
        .orElse(0L);
  }
}

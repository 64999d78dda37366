package io.weft.spark.runtime;

import io.weft.arrow.share.Batches;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.spark.TaskContext;

/**
 * This process's running parts, by class. The plugin fills it. Only what Spark creates or
 * deserializes looks here; everything else is given what it needs.
 */
public final class Services {
  private static final Map<Class<?>, Object> RUNNING = new ConcurrentHashMap<>();

  /** Why the process must not be used. Spark would only restart an executor that fails to start. */
  public record Refusal(Supplier<RuntimeException> failure) {}

  private Services() {}

  public static void add(Object... services) {
    Arrays.stream(services).forEach(service -> RUNNING.put(service.getClass(), service));
  }

  public static void clear() {
    RUNNING.clear();
  }

  public static <T> Optional<T> find(Class<T> type) {
    return Optional.ofNullable(type.cast(RUNNING.get(type)));
  }

  /** Throws if Weft is not running here. */
  public static <T> T get(Class<T> type) {
    if (RUNNING.get(Refusal.class) instanceof Refusal refusal) {
      throw refusal.failure().get();
    }
    return find(type).orElseThrow(Batches::notRunning);
  }

  /** For a part that only the driver's own threads may use: {@code refusal} says so to others. */
  public static <T> T onDriver(Class<T> type, String refusal) {
    if (RUNNING.isEmpty()) {
      throw Batches.notRunning();
    }
    return find(type)
        .filter(service -> TaskContext.get() == null)
        .orElseThrow(() -> new IllegalStateException(refusal));
  }
}

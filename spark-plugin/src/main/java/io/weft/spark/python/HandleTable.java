package io.weft.spark.python;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What one Python process has of this JVM's, by number, until it gives that back or ends. */
final class HandleTable implements AutoCloseable {
  private record Holding(Object thing, Runnable end) {}

  private static final Logger LOG = LoggerFactory.getLogger(HandleTable.class);

  private final Map<Long, Holding> byId = new HashMap<>();
  private final AtomicInteger total;
  private long lastId;

  /** {@code total} counts those of all processes. */
  HandleTable(AtomicInteger total) {
    this.total = total;
  }

  long add(Object thing, Runnable end) {
    byId.put(++lastId, new Holding(thing, end));
    total.incrementAndGet();
    return lastId;
  }

  <T> T get(JsonNode id, Class<T> type) {
    return type.cast(requireNonNull(byId.get(id.asLong()), "no such holding").thing());
  }

  void end(long id) {
    Holding holding = byId.remove(id);
    if (holding != null) {
      try {
        holding.end().run();
      } catch (RuntimeException e) {
        LOG.debug("Weft could not end something that Python held", e);
      }
      total.decrementAndGet();
    }
  }

  @Override
  public void close() {
    List.copyOf(byId.keySet()).forEach(this::end);
  }
}

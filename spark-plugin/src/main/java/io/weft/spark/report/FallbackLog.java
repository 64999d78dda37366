package io.weft.spark.report;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The application's fallbacks, each logged and kept once. */
public final class FallbackLog implements Consumer<Fallback> {
  private static final Logger LOG = LoggerFactory.getLogger(FallbackLog.class);

  private final Map<String, Fallback> byKind = new LinkedHashMap<>();

  @Override
  public synchronized void accept(Fallback fallback) {
    if (byKind.putIfAbsent(fallback.kind(), fallback) == null) {
      LOG.warn("{}", fallback);
    }
  }

  public synchronized List<Fallback> all() {
    return List.copyOf(byKind.values());
  }
}

package io.weft.spark.report;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * Named counts for each of the latest shuffles or broadcasts, and their totals over all of them.
 */
final class CounterTable {
  static final String HEAP = "heapBytes";
  static final String SPILLED = "spilledBytes";
  static final String STOCK = "stockBytes";

  /** Begins the name of a count of bytes that came by one path. */
  static final String BY_PATH = "path.";

  /** As many as Spark's UI keeps of stages. */
  static final int MOST_ENTRIES = 1000;

  /** Counts by name. One that is absent is zero. */
  record Counts(Map<String, Long> byName) {
    long get(String name) {
      return byName.getOrDefault(name, 0L);
    }

    Map<String, Long> byPath() {
      Map<String, Long> paths = new TreeMap<>();
      byName.forEach(
          (name, count) -> {
            if (name.startsWith(BY_PATH)) {
              paths.put(name.substring(BY_PATH.length()), count);
            }
          });
      return paths;
    }
  }

  record Entry(long id, String description, Counts counts) {}

  private final Map<String, Long> totals = new HashMap<>();
  private final NavigableMap<Long, Map<String, Long>> entries = new TreeMap<>();
  private final Map<Long, String> descriptions = new HashMap<>();

  synchronized void add(long id, String name, long amount) {
    totals.merge(name, amount, Long::sum);
    entries.computeIfAbsent(id, unused -> new HashMap<>()).merge(name, amount, Long::sum);
    if (entries.size() > MOST_ENTRIES) {
      descriptions.remove(entries.pollFirstEntry().getKey());
    }
  }

  /** Does nothing unless the entry has a count. */
  synchronized void describe(long id, String description) {
    if (entries.containsKey(id)) {
      descriptions.put(id, description);
    }
  }

  synchronized Counts totals() {
    return new Counts(Map.copyOf(totals));
  }

  synchronized List<Entry> latestFirst() {
    List<Entry> all = new ArrayList<>();
    entries
        .descendingMap()
        .forEach(
            (id, counts) ->
                all.add(
                    new Entry(
                        id, descriptions.getOrDefault(id, ""), new Counts(Map.copyOf(counts)))));
    return all;
  }
}

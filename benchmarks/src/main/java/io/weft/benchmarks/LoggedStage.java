package io.weft.benchmarks;

import com.fasterxml.jackson.core.JsonPointer;
import com.fasterxml.jackson.databind.JsonNode;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A stage that ran, with all of its attempts. */
final class LoggedStage {
  /** What its tasks count. Times are those of all tasks, and the rest those of successful ones. */
  enum Count {
    TASK_MILLIS("/Executor Deserialize Time", "/Executor Run Time"),
    CPU_NANOS("/Executor Deserialize CPU Time", "/Executor CPU Time"),
    INPUT_RECORDS("/Input Metrics/Records Read"),
    INPUT_BYTES("/Input Metrics/Bytes Read"),
    OUTPUT_BYTES("/Output Metrics/Bytes Written"),
    SPILLED_BYTES("/Disk Bytes Spilled"),
    READ_RECORDS("/Shuffle Read Metrics/Total Records Read"),
    WRITTEN_RECORDS("/Shuffle Write Metrics/Shuffle Records Written");

    @SuppressWarnings("ImmutableEnumChecker")
    private final List<JsonPointer> parts;

    Count(String... parts) {
      this.parts = Arrays.stream(parts).map(JsonPointer::compile).toList();
    }
  }

  final int id;
  long start = Long.MAX_VALUE;
  long end;
  long millis;

  boolean isSql;

  /** Empty outside of SQL, and where it only reads a shuffle. */
  List<QueryPlan.Operator> operators = List.of();

  /** What it added to each metric of its query's plan, until that query ends. */
  Map<Long, Long> moved = new HashMap<>();

  private final Map<Count, Long> counts = new EnumMap<>(Count.class);
  private String callSite = "";

  LoggedStage(int id) {
    this.id = id;
  }

  long get(Count count) {
    return counts.getOrDefault(count, 0L);
  }

  /** Its operators, in the order in which rows pass them. */
  String name() {
    return operators.isEmpty()
        ? callSite
        : operators.stream()
            .map(operator -> operator.name().replaceFirst("^Scan \\w+ +(?=\\S)", "Scan "))
            .distinct()
            .collect(Collectors.joining(", "));
  }

  void addTask(JsonNode event) {
    boolean succeeded = event.at("/Task End Reason/Reason").asText().equals("Success");
    JsonNode metrics = event.path("Task Metrics");
    for (Count count : Count.values()) {
      if (succeeded || count == Count.TASK_MILLIS || count == Count.CPU_NANOS) {
        for (JsonPointer part : count.parts) {
          counts.merge(count, metrics.at(part).asLong(), Long::sum);
        }
      }
    }
  }

  /** {@code totals} has each metric's value after the earlier stages, and is brought up to date. */
  void addAttempt(JsonNode info, Map<Long, Long> totals) {
    long submitted = info.path("Submission Time").asLong();
    long completed = info.path("Completion Time").asLong();
    start = Math.min(start, submitted);
    end = Math.max(end, completed);
    millis += completed - submitted;
    callSite = info.path("Stage Name").asText();
    for (JsonNode metric : info.path("Accumulables")) {
      if (metric.path("Metadata").asText().equals("sql")) {
        isSql = true;
        long metricId = metric.path("ID").asLong();
        long total = metric.path("Value").asLong();
        moved.merge(metricId, total - totals.getOrDefault(metricId, 0L), Long::sum);
        totals.put(metricId, total);
      }
    }
  }

  void findOperators(QueryPlan plan) {
    operators = plan.operatorsOf(moved);
    moved = new HashMap<>();
  }
}

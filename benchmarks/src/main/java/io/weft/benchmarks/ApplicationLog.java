package io.weft.benchmarks;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.commons.lang3.stream.Streams;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.deploy.history.EventLogFileReader;
import org.apache.spark.deploy.history.EventLogFileReader$;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.jdk.javaapi.CollectionConverters;

/** The queries and stages of one application, from its event log. */
final class ApplicationLog {
  private static final String SQL = "org.apache.spark.sql.execution.ui.SparkListenerSQLExecution";

  /** A plan is one string, of any length. */
  private static final ObjectMapper EVENTS =
      new ObjectMapper(
          JsonFactory.builder()
              .streamReadConstraints(
                  StreamReadConstraints.builder()
                      .maxStringLength(Integer.MAX_VALUE)
                      .maxNestingDepth(Integer.MAX_VALUE)
                      .build())
              .build());

  /** An SQL query, or a job outside of any. */
  static final class Query {
    final String description;
    final long start;
    final List<Stage> stages = new ArrayList<>();
    long millis;
    boolean failed;
    boolean hasEnded;

    Query(String description, long start) {
      this.description = description;
      this.start = start;
    }

    long cpuNanos() {
      return stages.stream().mapToLong(stage -> stage.cpuNanos).sum();
    }

    long inputRecords() {
      return stages.stream().mapToLong(stage -> stage.inputRecords).sum();
    }
  }

  /** A stage that ran, with all of its attempts. Records are those of successful tasks. */
  static final class Stage {
    final int id;
    long millis;
    long cpuNanos;
    long inputRecords;
    long readRecords;
    long writtenRecords;

    Stage(int id) {
      this.id = id;
    }
  }

  final List<Query> queries = new ArrayList<>();

  boolean hasWeft;
  boolean hasEnded;
  boolean isCompacted;

  private boolean hasEvents;
  private final Map<String, Query> byExecution = new HashMap<>();
  private final Map<Integer, Query> byJob = new HashMap<>();
  private final Map<Integer, Query> byStage = new HashMap<>();
  private final Map<Integer, Stage> stages = new HashMap<>();

  private ApplicationLog() {}

  /** {@code location} is a log's file or folder, or a folder that holds one log. */
  static ApplicationLog read(String location) {
    ApplicationLog log = new ApplicationLog();
    try {
      Path path = new Path(location);
      FileSystem files = path.getFileSystem(new Configuration());
      // Logs are often copied without their checksum files, or over them.
      files.setVerifyChecksum(false);
      EventLogFileReader reader = find(files, path);
      for (FileStatus part : CollectionConverters.asJava(reader.listEventLogFiles())) {
        log.isCompacted |= part.getPath().getName().endsWith(".compact");
        log.readPart(files, part.getPath(), /* mayBeCut= */ !reader.completed());
      }
    } catch (FileNotFoundException e) {
      throw new BenchmarkException(
          "there is no file or folder '" + location + "' that can be read");
    } catch (IOException | IllegalArgumentException e) {
      throw new BenchmarkException(
          "cannot read the event log '" + location + "': " + e.getMessage());
    }
    if (!log.hasEvents) {
      throw new BenchmarkException("'" + location + "' holds no events of Spark's");
    }
    return log;
  }

  private static EventLogFileReader find(FileSystem files, Path path) throws IOException {
    Option<EventLogFileReader> itself = EventLogFileReader$.MODULE$.apply(files, path);
    if (itself.isDefined()) {
      return itself.get();
    }
    List<EventLogFileReader> inside = new ArrayList<>();
    for (FileStatus entry : files.listStatus(path)) {
      EventLogFileReader$.MODULE$.apply(files, entry).foreach(inside::add);
    }
    if (inside.size() != 1) {
      throw new IOException("it is a folder of " + inside.size() + " logs; name one application's");
    }
    return inside.get(0);
  }

  private void readPart(FileSystem files, Path part, boolean mayBeCut) throws IOException {
    int number = 0;
    try (BufferedReader lines =
        new BufferedReader(
            new InputStreamReader(
                EventLogFileReader$.MODULE$.openEventLog(part, files), StandardCharsets.UTF_8))) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        number++;
        try {
          add(EVENTS.readTree(line));
        } catch (JsonProcessingException e) {
          if (!mayBeCut || lines.readLine() != null) {
            throw new IOException(
                "line " + number + " of " + part.getName() + " is not one of Spark's events", e);
          }
        }
      }
    } catch (EOFException e) {
      if (!mayBeCut) {
        throw new IOException(part.getName() + " is cut short", e);
      }
    }
  }

  private void add(JsonNode event) {
    hasEvents |= event.has("Event");
    switch (event.path("Event").asText()) {
      case "SparkListenerApplicationEnd" -> hasEnded = true;
      case "SparkListenerEnvironmentUpdate" -> {
        JsonNode settings = event.path("Spark Properties");
        hasWeft =
            settings.path("spark.plugins").asText().contains("io.weft.spark.WeftPlugin")
                && !settings.path("spark.weft.enabled").asText().strip().equalsIgnoreCase("false");
      }
      case SQL + "Start" -> startExecution(event);
      case SQL + "End" ->
          end(
              byExecution.get(event.path("executionId").asText()),
              event.path("time"),
              !event.path("errorMessage").asText("").isEmpty());
      case "SparkListenerJobStart" -> startJob(event);
      case "SparkListenerJobEnd" ->
          end(
              byJob.get(event.path("Job ID").asInt()),
              event.path("Completion Time"),
              !event.at("/Job Result/Result").asText().equals("JobSucceeded"));
      case "SparkListenerTaskEnd" -> endTask(event);
      case "SparkListenerStageCompleted" -> {
        JsonNode info = event.path("Stage Info");
        if (info.has("Submission Time")) {
          stageOf(info).millis +=
              info.path("Completion Time").asLong() - info.path("Submission Time").asLong();
        }
      }
      default -> {}
    }
  }

  /** A command's inner query counts as the command. */
  private void startExecution(JsonNode event) {
    Query root = byExecution.get(event.path("rootExecutionId").asText());
    byExecution.put(
        event.path("executionId").asText(),
        root != null ? root : begin(event.path("description").asText(), event.path("time")));
  }

  private void startJob(JsonNode event) {
    JsonNode properties = event.path("Properties");
    Query query = byExecution.get(properties.path("spark.sql.execution.id").asText());
    if (query == null) {
      JsonNode last =
          Streams.of(event.path("Stage Infos"))
              .max(Comparator.comparingInt(stage -> stage.path("Stage ID").asInt()))
              .orElse(event);
      query =
          begin(
              properties.path("spark.job.description").asText(last.path("Stage Name").asText()),
              event.path("Submission Time"));
      byJob.put(event.path("Job ID").asInt(), query);
    }
    for (JsonNode stage : event.path("Stage IDs")) {
      byStage.putIfAbsent(stage.asInt(), query);
    }
  }

  private Query begin(String description, JsonNode time) {
    Query query = new Query(description, time.asLong());
    queries.add(query);
    return query;
  }

  private static void end(@Nullable Query query, JsonNode time, boolean failed) {
    if (query != null) {
      query.millis = time.asLong() - query.start;
      query.failed |= failed;
      query.hasEnded = true;
    }
  }

  private void endTask(JsonNode event) {
    Stage stage = stageOf(event);
    JsonNode metrics = event.path("Task Metrics");
    stage.cpuNanos +=
        metrics.path("Executor Deserialize CPU Time").asLong()
            + metrics.path("Executor CPU Time").asLong();
    if (event.at("/Task End Reason/Reason").asText().equals("Success")) {
      stage.inputRecords += metrics.at("/Input Metrics/Records Read").asLong();
      stage.readRecords += metrics.at("/Shuffle Read Metrics/Total Records Read").asLong();
      stage.writtenRecords += metrics.at("/Shuffle Write Metrics/Shuffle Records Written").asLong();
    }
  }

  private Stage stageOf(JsonNode holder) {
    return stages.computeIfAbsent(
        holder.path("Stage ID").asInt(),
        id -> {
          Stage stage = new Stage(id);
          Optional.ofNullable(byStage.get(id)).ifPresent(query -> query.stages.add(stage));
          return stage;
        });
  }
}

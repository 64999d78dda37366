package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.arrow.format.Columns;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.Team;
import io.weft.fabric.share.SharedMemory;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.python.broadcast.PythonBroadcasts;
import io.weft.spark.python.keyed.ConnectSessions;
import io.weft.spark.python.keyed.KeyedValues;
import io.weft.spark.python.keyed.VersionDirectory;
import io.weft.spark.report.Fallback;
import io.weft.spark.share.batches.ExchangedBatches;
import io.weft.spark.share.table.TableCursor;
import io.weft.spark.share.table.TableSlice;
import io.weft.spark.share.table.Tables;
import io.weft.spark.share.task.RunningTasks;
import io.weft.spark.share.values.LocalValues;
import io.weft.spark.share.values.SharedValueMaster;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.SparkListener;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Python's requests in a process of Spark. The socket lies in the first local folder, which Spark
 * names to its workers.
 */
public final class SparkApplication implements Application {
  /**
   * What this process knows of running jobs.
   *
   * @param teams joins the calling task's next, with a time-out or else the default
   */
  public record Jobs(
      RunningTasks tasks,
      Batches batches,
      ExchangedBatches exchanged,
      LocalValues values,
      DriverRpc driver,
      Function<Optional<Duration>, Team> teams) {}

  private record Scan(TableCursor<ExportedBuffers> cursor) {}

  private static final Logger LOG = LoggerFactory.getLogger(SparkApplication.class);

  private final Jobs jobs;
  private final PythonBroadcasts broadcasts;
  private final PythonServer server;

  private SparkApplication(
      SharedMemory memory, Jobs jobs, PythonBroadcasts broadcasts, Consumer<Fallback> fallbacks)
      throws IOException {
    this.jobs = jobs;
    this.broadcasts = broadcasts;
    this.server =
        new PythonServer(folder(), memory, jobs.batches(), jobs.driver(), this, fallbacks);
    serve(server.requests);
  }

  /** A failure leaves everything but the Python module working. */
  public static Optional<SparkApplication> start(
      SharedMemory memory, Jobs jobs, PythonBroadcasts broadcasts, Consumer<Fallback> fallbacks) {
    try {
      SparkApplication application = new SparkApplication(memory, jobs, broadcasts, fallbacks);
      application.server.start();
      SparkEnv env = SparkEnv.get();
      WorkerHook.install(env, folder(), new TaskSwitch(new WeftConf(env.conf()), jobs.driver()));
      return Optional.of(application);
    } catch (IOException | UnsupportedOperationException e) {
      LOG.info("Weft's Python module cannot work in this process: {}", e.toString());
      return Optional.empty();
    }
  }

  /** Has the driver answer the other processes. The application must get the listener. */
  public static SparkListener serve(
      WeftConf conf, SharedMemory memory, DriverRpc.Handlers handlers) {
    TaskSwitch.serve(conf, handlers);
    handlers.register(Figures.OfSession.class, Figures::status);
    new VersionDirectory().serve(handlers);
    return new ConnectSessions(new KeyedValues(memory, handlers));
  }

  public void stop() {
    server.stop();
  }

  static Path folder() {
    return SparkEnv.get()
        .blockManager()
        .diskBlockManager()
        .localDirs()[0]
        .toPath()
        .toAbsolutePath()
        .resolve("weft-python");
  }

  @Override
  public List<Path> libraryPath() {
    return new WeftConf(SparkEnv.get().conf()).get(Settings.LIBRARY_PATH);
  }

  @Override
  public JsonNode forTask(JsonNode request, Callable<JsonNode> work) throws Exception {
    return jobs.tasks().callFor(request.path("forTask").asLong(-1), work);
  }

  @Override
  public Scope scopeOf(JsonNode request) {
    return taskOf(request).map(RunningTasks.Running::scope).orElse(Scope.PROCESS);
  }

  @Override
  public String connectSessionOf(JsonNode request) {
    TaskContext task = TaskContext.get();
    // A worker's spawned child has no task, but knows the session from its environment.
    return task == null ? request.path("session").asText() : ConnectSessions.of(task);
  }

  @Override
  public void list(BatchId id, JsonNode request) {
    jobs.values()
        .add(id, request.path("key").asText(), request.path("origin").asText(), taskOf(request));
    if (request.path("pickled").asBoolean()) {
      jobs.values().noteSharedBytes(id, SharedValueMaster.NOT_OPENED);
    }
    if (request.hasNonNull("name")) {
      SharedValueMaster.get().name(request.path("name").asText(), id);
    }
  }

  /** The requests that need Spark. */
  private void serve(Requests requests) {
    requests.register("values", (session, request) -> Figures.values());
    requests.register("usage", (session, request) -> Figures.usage(server));
    requests.register("status", (session, request) -> Figures.status());
    requests.register(
        "statusOfSession",
        (session, request) ->
            PythonConnection.JSON.readTree(
                jobs.driver().ask(new Figures.OfSession(connectSessionOf(request)))));
    requests.confirm(
        "releaseListed",
        (session, request) -> SharedValueMaster.get().release(request.path("value").asText()));
    requests.confirm("releaseAll", (session, request) -> SharedValueMaster.get().releaseAll());
    requests.confirm("measured", this::noteSharedBytes);
    requests.register("broadcast", this::broadcast);
    requests.register(
        "schema",
        (session, request) ->
            Session.reply().put("schema", ColumnTrees.bytesOf(slice(request).arrowSchema())));
    requests.register("scan", this::scan);
    requests.register("nextOfScan", SparkApplication::nextOfScan);
    PythonExchange.serve(requests, jobs.exchanged());
    new TeamRequests(jobs.teams()).serve(requests);
  }

  private void noteSharedBytes(Session session, JsonNode request) {
    jobs.values()
        .noteSharedBytes(ValueRequests.descriptor(request), request.path("bytes").asLong());
  }

  private static JsonNode nextOfScan(Session session, JsonNode request) {
    Scan scan = session.handles.get(request.path("scan"), Scan.class);
    return scan.cursor().next().map(session::export).orElseGet(Session::reply);
  }

  private Optional<RunningTasks.Running> taskOf(JsonNode request) {
    return jobs.tasks().find(request.path("task").asLong(-1));
  }

  private JsonNode broadcast(Session session, JsonNode request) throws IOException {
    return broadcasts
        .lease(
            request.path("broadcast").asLong(),
            Path.of(request.path("path").asText()),
            ExportedBuffers::ofPython)
        .flatMap(session.exporter::exportInPlace)
        .map(session::export)
        .orElseGet(Session::reply);
  }

  private static TableSlice slice(JsonNode request) {
    TableSlice whole = TableHandle.parse(request.path("table").asText()).slice();
    List<String> names = new ArrayList<>();
    request.path("columns").forEach(name -> names.add(name.asText()));
    return request.hasNonNull("columns") ? whole.select(names) : whole;
  }

  private JsonNode scan(Session session, JsonNode request) {
    TableSlice slice = slice(request).partition(request.path("partition").asInt());
    Scan scan =
        new Scan(
            Tables.cursor(
                slice,
                taskOf(request).map(RunningTasks.Running::attemptId),
                id -> session.exporter.export(id, Columns.at(slice.columns())),
                session.exporter::export));
    return Session.reply().put("id", session.handles.add(scan, scan.cursor()::close));
  }
}

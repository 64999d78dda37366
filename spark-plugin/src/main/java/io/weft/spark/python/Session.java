package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.arrow.BatchUnavailableException;
import io.weft.arrow.format.Columns;
import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.FabricException;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SharedObjects;
import io.weft.spark.table.TableCursor;
import io.weft.spark.table.TableSlice;
import io.weft.spark.table.Tables;
import io.weft.spark.task.RunningTasks;
import io.weft.spark.values.SharedValueMaster;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.OutOfMemoryException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Answers one Python process's requests, in order. Whatever it holds ends with its socket. */
final class Session implements Runnable {
  /** The module's {@code PROTOCOL}. */
  private static final int PROTOCOL = 3;

  private static final Logger LOG = LoggerFactory.getLogger(Session.class);

  private final PythonServer server;
  private final SharedMemory memory;
  private final SocketChannel socket;
  private final PythonConnection connection;
  private final BufferExporter exporter;
  private final HandleTable handles;
  private List<ArrowBuf> raw = List.of();

  Session(PythonServer server, SocketChannel socket) {
    this.server = server;
    this.memory = server.memory;
    this.socket = socket;
    this.connection = new PythonConnection(socket);
    this.exporter = new BufferExporter(memory, server.copies);
    this.handles = new HandleTable(server.held);
  }

  @Override
  public void run() {
    try (socket;
        handles) {
      while (true) {
        JsonNode request = connection.receive();
        switch (request.path("op").asText()) {
          case "end" -> request.path("ids").forEach(id -> handles.end(id.asLong()));
          case "fill" -> {
            ArrowBuf draft = handles.get(request.path("draft"), ArrowBuf.class);
            connection.receive(draft);
            server.streamedBytes.addAndGet(draft.capacity());
          }
          default -> {
            raw = List.of();
            JsonNode reply = answerOrExplain(request);
            connection.send(reply, raw);
          }
        }
      }
    } catch (IOException | RuntimeException e) {
      LOG.debug("A Python process has left", e);
    }
  }

  private JsonNode answerOrExplain(JsonNode request) {
    try {
      return answer(request);
    } catch (Exception | LinkageError | OutOfMemoryError | StackOverflowError e) {
      // Uncaught, an error would make Spark end the executor.
      return explain(e);
    }
  }

  private static JsonNode explain(Throwable failure) {
    String kind = "other";
    String message = Objects.requireNonNullElse(failure.getMessage(), failure.toString());
    if (failure instanceof ObjectReleasedException) {
      kind = "unavailable";
      message = "the value was released, by a job or because the task or job that shared it failed";
    } else if (failure instanceof PeerLostException || failure instanceof RegionGoneException) {
      kind = "unavailable";
      message = "the value is lost: " + message;
    } else if (failure instanceof BatchUnavailableException) {
      kind = "unavailable";
    } else if (failure instanceof OutOfMemoryException
        || failure.getCause() instanceof HeapFullException) {
      kind = "full";
    } else if (failure instanceof IllegalArgumentException) {
      kind = "argument";
    }
    return reply().put("error", kind).put("message", message);
  }

  private JsonNode answer(JsonNode request) throws IOException, InterruptedException {
    String op = request.path("op").asText();
    return switch (op) {
      case "hello" -> reply().put("protocol", PROTOCOL);
      case "draft" -> draft(request);
      case "share" -> share(request);
      case "open" -> export(exporter.export(descriptor(request), Columns.ALL));
      case "openOnDevice" ->
          export(exporter.exportOnDevice(descriptor(request)))
              .set("device", Figures.device(memory.fabric()));
      case "describe" -> describe(descriptor(request));
      case "release" -> run(() -> memory.leases().release(descriptor(request).object()));
      case "values" -> Figures.values();
      case "releaseListed" ->
          run(() -> SharedValueMaster.get().release(request.path("value").asText()));
      case "releaseAll" -> run(SharedValueMaster.get()::releaseAll);
      case "find" -> find(request);
      case "forget" ->
          run(() -> memory.objects().remove(key(request)).forEach(memory.leases()::release));
      case "drop" -> run(() -> memory.objects().drop(key(request), descriptor(request).object()));
      case "check" -> run(() -> memory.leases().take(descriptor(request).object()).close());
      case "measured" ->
          run(
              () ->
                  server.values.noteSharedBytes(
                      descriptor(request), request.path("bytes").asLong()));
      case "broadcast" -> broadcast(request);
      case "schema" -> reply().put("schema", ColumnTrees.bytesOf(slice(request).arrowSchema()));
      case "scan" -> scan(request);
      case "nextOfScan" ->
          handles
              .get(request.path("scan"), Scan.class)
              .cursor()
              .next()
              .map(this::export)
              .orElseGet(Session::reply);

      case "usage" -> Figures.usage(server);
      case "status" -> Figures.status();
      case "device" -> reply().set("device", Figures.device(memory.fabric()));
      default -> throw new FabricException("unknown request '" + op + "'");
    };
  }

  /** Room for Python to write to. Without a place in a file, it sends the bytes by "fill". */
  private JsonNode draft(JsonNode request) {
    ArrowBuf draft =
        ExactBuffers.allocate(Batches.current().allocator(), request.path("size").asLong());
    ExportedBuffers place = new ExportedBuffers();
    place.description.put("id", handles.add(draft, draft::close));
    place.addIfMappable(draft, memory.fabric().self());
    server.mappedBytes.addAndGet(place.mappedBytes);
    return place.description;
  }

  private JsonNode share(JsonNode request) throws IOException {
    ArrowBuf draft = handles.get(request.path("draft"), ArrowBuf.class);
    Optional<RunningTasks.Running> task = server.tasks.find(request.path("task").asLong(-1));
    Scope scope = task.map(RunningTasks.Running::scope).orElse(Scope.PROCESS);
    Optional<SharedValueMaster> names =
        request.hasNonNull("name") ? Optional.of(SharedValueMaster.get()) : Optional.empty();
    long start = request.path("stream").asLong();
    BatchId id;
    if (request.path("device").asBoolean()) {
      id = Written.shareOnDevice(draft, start, scope);
    } else if (request.hasNonNull("stream")) {
      id = Written.shareBatch(draft, start, scope);
    } else {
      id = Written.shareOpaque(draft, scope);
    }
    server.values.add(id, request.path("origin").asText(), task);
    if (request.path("pickled").asBoolean()) {
      server.values.noteSharedBytes(id, SharedValueMaster.NOT_OPENED);
    }
    names.ifPresent(master -> master.name(request.path("name").asText(), id));
    if (request.hasNonNull("claim")) {
      Lease lease =
          handles.get(request.path("claim"), SharedObjects.Claim.class).publish(id.object());
      // Keeps it in the heap until Python has opened it, and closed this connection.
      handles.add(lease, lease::close);
    }
    return describe(id);
  }

  private JsonNode find(JsonNode request) {
    SharedObjects.Lookup lookup =
        memory.objects().acquire(key(request), Duration.ZERO, /* wantsSource= */ false, () -> {});
    if (lookup instanceof SharedObjects.Found found) {
      handles.add(found, found.lease()::close);
      List<Extent> extents = found.lease().contents().extents();
      return describe(
          new BatchId(
              found.id(), 0, extents.get(extents.size() - 1).length(), /* onDevice= */ false));
    }
    return lookup instanceof SharedObjects.Claim claim
        ? reply().put("claim", handles.add(claim, claim::close))
        : reply();
  }

  private record Scan(TableCursor<ExportedBuffers> cursor) {}

  private JsonNode broadcast(JsonNode request) throws IOException {
    return server
        .broadcasts
        .lease(
            request.path("broadcast").asLong(),
            Path.of(request.path("path").asText()),
            ExportedBuffers::ofPython)
        .flatMap(exporter::exportInPlace)
        .map(this::export)
        .orElseGet(Session::reply);
  }

  private static TableSlice slice(JsonNode request) {
    TableSlice whole = TableHandle.parse(request.path("table").asText()).slice();
    List<String> names = new ArrayList<>();
    request.path("columns").forEach(name -> names.add(name.asText()));
    return request.hasNonNull("columns") ? whole.select(names) : whole;
  }

  private JsonNode scan(JsonNode request) {
    TableSlice slice = slice(request).partition(request.path("partition").asInt());
    Scan scan =
        new Scan(
            Tables.cursor(
                slice,
                server
                    .tasks
                    .find(request.path("task").asLong(-1))
                    .map(RunningTasks.Running::attemptId),
                id -> exporter.export(id, Columns.at(slice.columns())),
                exporter::export));
    return reply().put("id", handles.add(scan, scan.cursor()::close));
  }

  private ObjectNode export(ExportedBuffers exported) {
    long id = handles.add(exported, exported::close);
    raw = exported.unmappable;
    server.mappedBytes.addAndGet(exported.mappedBytes);
    server.streamedBytes.addAndGet(raw.stream().mapToLong(ArrowBuf::readableBytes).sum());
    return exported.description.put("id", id);
  }

  private static String key(JsonNode request) {
    return "value " + request.path("key").asText();
  }

  private static BatchId descriptor(JsonNode request) {
    return BatchId.fromBytes(Base64.getDecoder().decode(request.path("descriptor").asText()));
  }

  private static JsonNode describe(BatchId id) {
    return reply()
        .put("descriptor", id.toBytes())
        .put("bytes", id.sizeInBytes())
        .put("onDevice", id.onDevice());
  }

  private static JsonNode run(Runnable action) {
    action.run();
    return reply();
  }

  private static ObjectNode reply() {
    return PythonConnection.JSON.createObjectNode();
  }
}

package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.arrow.BatchUnavailableException;
import io.weft.fabric.TeamException;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.PeerLostException;
import io.weft.spark.python.keyed.VersionDirectory;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.OutOfMemoryException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Answers one Python process's requests, in order. Whatever it holds ends with its socket. */
final class Session implements Runnable {
  /** The module's {@code PROTOCOL}. */
  private static final int PROTOCOL = 5;

  private static final Logger LOG = LoggerFactory.getLogger(Session.class);

  final PythonServer server;
  final BufferExporter exporter;
  final HandleTable handles;

  /** Set once it has asked for a keyed value outside any task. */
  VersionDirectory.@Nullable User user;

  private final SocketChannel socket;
  private final PythonConnection connection;
  private List<ArrowBuf> raw = List.of();

  Session(PythonServer server, SocketChannel socket) {
    this.server = server;
    this.socket = socket;
    this.connection = new PythonConnection(socket);
    this.exporter = new BufferExporter(server.memory, server.batches, server.copies);
    this.handles = new HandleTable(server.held);
  }

  /** The requests about the connection itself. */
  static void serve(Requests requests) {
    requests.register("hello", (session, request) -> reply().put("protocol", PROTOCOL));
    requests.confirm("leave", (session, request) -> session.handles.close());
    requests.listen(
        "end",
        (session, request) -> request.path("ids").forEach(id -> session.handles.end(id.asLong())));
    requests.listen("fill", Session::fill);
  }

  @Override
  public void run() {
    try (socket;
        handles) {
      while (true) {
        JsonNode request = connection.receive();
        Optional<Requests.Action> listener = server.requests.listenerOf(request);
        if (listener.isPresent()) {
          listener.get().run(this, request);
        } else {
          raw = List.of();
          JsonNode reply = answerOrExplain(request);
          connection.send(reply, raw);
        }
      }
    } catch (IOException | RuntimeException e) {
      LOG.debug("A Python process has left", e);
    }
  }

  private JsonNode answerOrExplain(JsonNode request) {
    try {
      return server.application.forTask(request, () -> server.requests.answer(this, request));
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
    } else if (failure instanceof TeamException) {
      kind = "team";
    } else if (failure instanceof IllegalArgumentException) {
      kind = "argument";
    }
    return reply().put("error", kind).put("message", message);
  }

  private void fill(JsonNode request) throws IOException {
    ArrowBuf draft = handles.get(request.path("draft"), ArrowBuf.class);
    connection.receive(draft);
    server.streamedBytes.addAndGet(draft.capacity());
  }

  /** Python holds it until it ends the reply's {@code id}. */
  ObjectNode export(ExportedBuffers exported) {
    long id = handles.add(exported, exported::close);
    raw = exported.unmappable;
    server.mappedBytes.addAndGet(exported.mappedBytes);
    server.streamedBytes.addAndGet(raw.stream().mapToLong(ArrowBuf::readableBytes).sum());
    return exported.description.put("id", id);
  }

  static ObjectNode reply() {
    return PythonConnection.JSON.createObjectNode();
  }
}

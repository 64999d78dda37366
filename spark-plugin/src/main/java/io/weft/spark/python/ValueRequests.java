package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.arrow.device.DeviceColumns;
import io.weft.arrow.device.DeviceTypes;
import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.format.Columns;
import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.FabricException;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SharedObjects;
import io.weft.spark.python.keyed.KeyedValues;
import io.weft.spark.python.keyed.VersionDirectory;
import java.io.IOException;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.arrow.memory.ArrowBuf;

/** Shares, finds and opens Python's values, on the host or on the calling task's GPU. */
final class ValueRequests {
  private final SharedMemory memory;
  private final Batches batches;
  private final KeyedValues keyed;
  private final Application application;

  ValueRequests(SharedMemory memory, Batches batches, KeyedValues keyed, Application application) {
    this.memory = memory;
    this.batches = batches;
    this.keyed = keyed;
    this.application = application;
  }

  void serve(Requests requests) {
    requests.register("device", (session, request) -> describeGpu());
    requests.register("draft", this::draft);
    requests.register("draftOnDevice", this::draftOnDevice);
    requests.register("share", this::share);
    requests.register(
        "open",
        (session, request) ->
            session.export(session.exporter.export(descriptor(request), Columns.ALL)));
    requests.register("openOnDevice", this::openOnDevice);
    requests.register(
        "download",
        (session, request) -> session.export(session.exporter.download(descriptor(request))));
    requests.register("describe", (session, request) -> describe(descriptor(request)));
    requests.register("find", this::find);
    requests.confirm(
        "release", (session, request) -> memory.leases().release(descriptor(request).object()));
    requests.confirm("forget", (session, request) -> keyed.forget(key(request)));
    requests.confirm(
        "drop",
        (session, request) ->
            memory.objects().drop(version(request).slot(), descriptor(request).object()));
    requests.confirm(
        "check", (session, request) -> memory.leases().take(descriptor(request).object()).close());
  }

  static BatchId descriptor(JsonNode request) {
    return BatchId.fromBytes(Base64.getDecoder().decode(request.path("descriptor").asText()));
  }

  /** Or else the {@code reason} why there is none. */
  private JsonNode describeGpu() {
    ObjectNode reply = Session.reply();
    Optional<LocalDevice> assigned = memory.fabric().assignedGpu();
    if (assigned.isEmpty()) {
      return reply.put(
          "reason",
          "Weft has no GPU in this process. Add cuda or hip to spark.weft.transports; if it is there, weft.status and 'weft doctor' say why it did not start");
    }
    LocalDevice gpu = assigned.get();
    // A context of the JVM's would lock Python out.
    if (gpu.memory().isExclusive()) {
      return reply.put(
          "reason",
          "The GPU at "
              + gpu.pciAddress()
              + " is in exclusive-process mode, and Weft shares it between the JVM and Python. Set its compute mode to DEFAULT, or start MPS");
    }
    try {
      reply.put("transport", gpu.transport()).put("identity", gpu.memory().info().identity());
    } catch (FabricException e) {
      return reply.put("reason", e.getMessage());
    }
    application.libraryPath().stream()
        .map(folder -> folder.toAbsolutePath().toString())
        .forEach(reply.putArray("libraryPath")::add);
    return reply;
  }

  private JsonNode openOnDevice(Session session, JsonNode request) {
    BatchId id = descriptor(request);
    boolean hasHostPart;
    try (Lease lease = memory.leases().take(id.object())) {
      hasHostPart =
          ExportedBuffers.isPythons(
              BatchLayout.fromBytes(lease.contents().description()), lease.contents());
    }
    return session
        .export(session.exporter.exportOnDevice(batches.onDevice().open(id)))
        .put("hasHostPart", hasHostPart);
  }

  /** Room for Python to write to. Without a place in a file, it sends the bytes by "fill". */
  private JsonNode draft(Session session, JsonNode request) {
    ArrowBuf draft = ExactBuffers.allocate(batches.allocator(), request.path("size").asLong());
    ExportedBuffers place = new ExportedBuffers();
    place.description.put("id", session.handles.add(draft, draft::close));
    place.addIfMappable(draft, memory.fabric().self());
    session.server.mappedBytes.addAndGet(place.mappedBytes);
    return place.description;
  }

  private JsonNode draftOnDevice(Session session, JsonNode request) throws IOException {
    BatchLayout layout = ColumnTrees.layoutOf(request);
    DeviceTypes.requireSupported(layout.schema().getFields());
    DeviceColumns.Use draft =
        DeviceColumns.allocate(
            layout,
            batches.onDevice().device(),
            (number, target) -> CompletableFuture.completedFuture(null));
    ExportedBuffers places = new ExportedBuffers();
    places.description.put("id", session.handles.add(draft, draft::close));
    draft.columns().buffers().forEach(places::add);
    return places.description;
  }

  private JsonNode share(Session session, JsonNode request) throws IOException {
    Scope scope = application.scopeOf(request);
    List<ArrowBuf> onHost =
        request.hasNonNull("draft")
            ? List.of(session.handles.get(request.path("draft"), ArrowBuf.class))
            : List.of();
    BatchId id;
    if (request.hasNonNull("deviceDraft")) {
      id =
          batches
              .onDevice()
              .share(
                  session.handles.get(request.path("deviceDraft"), DeviceColumns.Use.class),
                  onHost,
                  scope);
    } else if (request.hasNonNull("stream")) {
      id = Written.shareBatch(batches, onHost.get(0), request.path("stream").asLong(), scope);
    } else {
      id = Written.shareOpaque(batches, onHost.get(0), scope);
    }
    application.list(id, request);
    if (request.hasNonNull("claim")) {
      Lease lease =
          session
              .handles
              .get(request.path("claim"), SharedObjects.Claim.class)
              .publish(id.object());
      // Keeps it in the heap until Python has opened it, and closed this connection.
      session.handles.add(lease, lease::close);
    }
    return describe(id);
  }

  private JsonNode find(Session session, JsonNode request) {
    SharedObjects.Lookup lookup = keyed.acquire(version(request), userOf(session, request));
    if (lookup instanceof SharedObjects.Found found) {
      session.handles.add(found, found.lease()::close);
      List<Extent> extents = found.lease().contents().extents();
      return describe(
          new BatchId(
              found.id(),
              0,
              extents.get(extents.size() - 1).length(),
              request.path("device").asBoolean()));
    }
    return lookup instanceof SharedObjects.Claim claim
        ? Session.reply().put("claim", session.handles.add(claim, claim::close))
        : Session.reply();
  }

  /** The request's task until that ends, or else this connection. */
  private VersionDirectory.User userOf(Session session, JsonNode request) {
    Scope task = application.scopeOf(request);
    if (task.isRunning()) {
      VersionDirectory.User user = keyed.user("task " + request.path("task").asLong());
      task.onEnd(user, () -> keyed.leave(user));
      // Otherwise it has ended too early to run that.
      if (task.isRunning()) {
        return user;
      }
    }
    if (session.user == null) {
      VersionDirectory.User user = keyed.user(UUID.randomUUID().toString());
      session.handles.add(user, () -> keyed.leave(user));
      session.user = user;
    }
    return session.user;
  }

  private VersionDirectory.Version version(JsonNode request) {
    return new VersionDirectory.Version(
        key(request),
        request.path("device").asBoolean()
            ? batches.onDevice().device().memory().domain()
            : memory.objects().domain(),
        request.path("version").asText());
  }

  private VersionDirectory.OwnedKey key(JsonNode request) {
    return new VersionDirectory.OwnedKey(
        application.connectSessionOf(request), request.path("key").asText());
  }

  private static JsonNode describe(BatchId id) {
    return Session.reply()
        .put("descriptor", id.toBytes())
        .put("bytes", id.sizeInBytes())
        .put("onDevice", id.onDevice());
  }
}

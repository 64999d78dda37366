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
  private final Session session;
  private final SharedMemory memory;
  private final HandleTable handles;
  private final Application application;

  ValueRequests(Session session) {
    this.session = session;
    this.memory = session.server.memory;
    this.handles = session.handles;
    this.application = session.server.application;
  }

  JsonNode answer(String op, JsonNode request) throws IOException {
    return switch (op) {
      case "device" -> describeGpu();
      case "draft" -> draft(request);
      case "draftOnDevice" -> draftOnDevice(request);
      case "share" -> share(request);
      case "open" -> session.export(session.exporter.export(descriptor(request), Columns.ALL));
      case "openOnDevice" -> openOnDevice(descriptor(request));
      case "download" -> session.export(session.exporter.download(descriptor(request)));
      case "describe" -> describe(descriptor(request));
      case "release" -> Session.run(() -> memory.leases().release(descriptor(request).object()));
      case "find" -> find(request);
      case "leave" -> Session.run(handles::close);
      case "forget" -> Session.run(() -> session.server.keyed.forget(key(request)));
      case "drop" ->
          Session.run(
              () -> memory.objects().drop(version(request).slot(), descriptor(request).object()));
      case "check" -> Session.run(() -> memory.leases().take(descriptor(request).object()).close());
      default -> application.answer(session, op, request);
    };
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

  private JsonNode openOnDevice(BatchId id) {
    boolean hasHostPart;
    try (Lease lease = memory.leases().take(id.object())) {
      hasHostPart =
          ExportedBuffers.isPythons(
              BatchLayout.fromBytes(lease.contents().description()), lease.contents());
    }
    return session
        .export(session.exporter.exportOnDevice(Batches.current().onDevice().open(id)))
        .put("hasHostPart", hasHostPart);
  }

  /** Room for Python to write to. Without a place in a file, it sends the bytes by "fill". */
  private JsonNode draft(JsonNode request) {
    ArrowBuf draft =
        ExactBuffers.allocate(Batches.current().allocator(), request.path("size").asLong());
    ExportedBuffers place = new ExportedBuffers();
    place.description.put("id", handles.add(draft, draft::close));
    place.addIfMappable(draft, memory.fabric().self());
    session.server.mappedBytes.addAndGet(place.mappedBytes);
    return place.description;
  }

  private JsonNode draftOnDevice(JsonNode request) throws IOException {
    BatchLayout layout = ColumnTrees.layoutOf(request);
    DeviceTypes.requireSupported(layout.schema().getFields());
    DeviceColumns.Use draft =
        DeviceColumns.allocate(
            layout,
            Batches.current().onDevice().device(),
            (number, target) -> CompletableFuture.completedFuture(null));
    ExportedBuffers places = new ExportedBuffers();
    places.description.put("id", handles.add(draft, draft::close));
    draft.columns().buffers().forEach(places::add);
    return places.description;
  }

  private JsonNode share(JsonNode request) throws IOException {
    Scope scope = application.scopeOf(request);
    List<ArrowBuf> onHost =
        request.hasNonNull("draft")
            ? List.of(handles.get(request.path("draft"), ArrowBuf.class))
            : List.of();
    BatchId id;
    if (request.hasNonNull("deviceDraft")) {
      id =
          Batches.current()
              .onDevice()
              .share(
                  handles.get(request.path("deviceDraft"), DeviceColumns.Use.class), onHost, scope);
    } else if (request.hasNonNull("stream")) {
      id = Written.shareBatch(onHost.get(0), request.path("stream").asLong(), scope);
    } else {
      id = Written.shareOpaque(onHost.get(0), scope);
    }
    application.list(id, request);
    if (request.hasNonNull("claim")) {
      Lease lease =
          handles.get(request.path("claim"), SharedObjects.Claim.class).publish(id.object());
      // Keeps it in the heap until Python has opened it, and closed this connection.
      handles.add(lease, lease::close);
    }
    return describe(id);
  }

  private JsonNode find(JsonNode request) {
    SharedObjects.Lookup lookup = session.server.keyed.acquire(version(request), userOf(request));
    if (lookup instanceof SharedObjects.Found found) {
      handles.add(found, found.lease()::close);
      List<Extent> extents = found.lease().contents().extents();
      return describe(
          new BatchId(
              found.id(),
              0,
              extents.get(extents.size() - 1).length(),
              request.path("device").asBoolean()));
    }
    return lookup instanceof SharedObjects.Claim claim
        ? Session.reply().put("claim", handles.add(claim, claim::close))
        : Session.reply();
  }

  /** The request's task until that ends, or else this connection. */
  private VersionDirectory.User userOf(JsonNode request) {
    KeyedValues keyed = session.server.keyed;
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
      handles.add(user, () -> keyed.leave(user));
      session.user = user;
    }
    return session.user;
  }

  private VersionDirectory.Version version(JsonNode request) {
    return new VersionDirectory.Version(
        key(request),
        request.path("device").asBoolean()
            ? Batches.current().onDevice().device().memory().domain()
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

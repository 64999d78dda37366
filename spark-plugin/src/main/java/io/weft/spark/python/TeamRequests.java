package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.arrow.memory.ExactBuffers;
import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.fabric.team.CopyPlaces;
import java.io.IOException;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Function;
import org.apache.arrow.memory.ArrowBuf;

/**
 * A team's member on behalf of a Python task. Python copies by itself where it can map a member's
 * copy.
 */
final class TeamRequests {
  private final Function<Optional<Duration>, Team> teams;

  TeamRequests(Function<Optional<Duration>, Team> teams) {
    this.teams = teams;
  }

  /** An operation on one member's word. */
  private interface Signal {
    long apply(SymmetricBuffer buffer, int member, long offset, long value);
  }

  void serve(Requests requests) {
    requests.register("joinTeam", this::join);
    requests.confirm("leaveTeam", (session, request) -> team(session, request).close());
    requests.confirm("barrier", (session, request) -> team(session, request).barrier());
    requests.register("allGather", TeamRequests::allGather);
    requests.register("allocateSymmetric", TeamRequests::allocate);
    requests.confirm("put", TeamRequests::put);
    requests.register("get", TeamRequests::get);
    requests.register("setSignal", handlerOf(SymmetricBuffer::setSignal));
    requests.register("addToSignal", handlerOf(SymmetricBuffer::fetchAdd));
    requests.register(
        "awaitSignal",
        handlerOf(
            (buffer, member, offset, value) -> buffer.waitUntil(offset, seen -> seen >= value)));
  }

  private static Requests.Handler handlerOf(Signal signal) {
    return (session, request) ->
        Session.reply()
            .put(
                "value",
                signal.apply(
                    buffer(session, request),
                    member(request),
                    offset(request),
                    request.path("value").asLong()));
  }

  private static JsonNode allGather(Session session, JsonNode request) throws IOException {
    ObjectNode reply = Session.reply();
    team(session, request)
        .allGather(request.path("bytes").binaryValue())
        .forEach(reply.putArray("values")::add);
    return reply;
  }

  private static void put(Session session, JsonNode request) {
    ArrowBuf source = session.handles.get(request.path("draft"), ArrowBuf.class);
    buffer(session, request)
        .put(member(request), offset(request), source.nioBuffer(0, (int) source.capacity()));
  }

  private JsonNode join(Session session, JsonNode request) {
    Team team =
        teams.apply(
            request.hasNonNull("millis")
                ? Optional.of(Duration.ofMillis(request.path("millis").asLong()))
                : Optional.empty());
    return Session.reply()
        .put("id", session.handles.add(team, team::close))
        .put("rank", team.rank())
        .put("size", team.size());
  }

  /** Each of the {@code copies} has a {@code file} or a {@code region}, if Python can map it. */
  private static JsonNode allocate(Session session, JsonNode request) {
    Team team = team(session, request);
    long size = request.path("size").asLong();
    SymmetricBuffer buffer =
        request.path("device").asBoolean() ? team.allocateOnDevice(size) : team.allocate(size);
    ObjectNode reply = Session.reply().put("id", session.handles.add(buffer, buffer::close));
    ArrayNode copies = reply.putArray("copies");
    CopyPlaces places = new CopyPlaces(buffer);
    for (int member = 0; member < team.size(); member++) {
      ObjectNode copy = copies.addObject();
      places.onDevice(member).ifPresent(place -> ExportedBuffers.putPlace(place, copy));
      places
          .fileOf(member)
          .ifPresent(
              file ->
                  copy.put("offset", file.dataOffset())
                      .putObject("file")
                      .put("path", file.path())
                      .put("header", file.header()));
    }
    return reply;
  }

  private static JsonNode get(Session session, JsonNode request) {
    SymmetricBuffer buffer = buffer(session, request);
    int length = request.path("length").asInt();
    ArrowBuf target = ExactBuffers.allocate(session.server.batches.scratch(), length);
    try {
      buffer.get(member(request), offset(request), target.nioBuffer(0, length));
    } catch (RuntimeException e) {
      target.close();
      throw e;
    }
    ExportedBuffers exported = new ExportedBuffers();
    exported.onEnd(target::close);
    exported.add(target, session.server.memory.fabric().self());
    return session.export(exported);
  }

  private static int member(JsonNode request) {
    return request.path("member").asInt();
  }

  private static long offset(JsonNode request) {
    return request.path("offset").asLong();
  }

  private static Team team(Session session, JsonNode request) {
    return session.handles.get(request.path("team"), Team.class);
  }

  private static SymmetricBuffer buffer(Session session, JsonNode request) {
    return session.handles.get(request.path("buffer"), SymmetricBuffer.class);
  }
}

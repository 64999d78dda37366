package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.share.Batches;
import io.weft.fabric.FabricException;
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
  private final Session session;
  private final Function<Optional<Duration>, Team> teams;

  TeamRequests(Session session, Function<Optional<Duration>, Team> teams) {
    this.session = session;
    this.teams = teams;
  }

  JsonNode answer(String op, JsonNode request) throws IOException {
    int member = request.path("member").asInt();
    long offset = request.path("offset").asLong();
    long value = request.path("value").asLong();
    return switch (op) {
      case "joinTeam" -> join(request);
      case "leaveTeam" -> Session.run(team(request)::close);
      case "barrier" -> Session.run(team(request)::barrier);
      case "allGather" -> {
        ObjectNode reply = Session.reply();
        team(request)
            .allGather(request.path("bytes").binaryValue())
            .forEach(reply.putArray("values")::add);
        yield reply;
      }
      case "allocateSymmetric" -> allocate(request);
      case "put" -> {
        ArrowBuf source = session.handles.get(request.path("draft"), ArrowBuf.class);
        yield Session.run(
            () ->
                buffer(request).put(member, offset, source.nioBuffer(0, (int) source.capacity())));
      }
      case "get" -> get(buffer(request), member, offset, request.path("length").asInt());
      case "setSignal" ->
          Session.reply().put("value", buffer(request).setSignal(member, offset, value));
      case "addToSignal" ->
          Session.reply().put("value", buffer(request).fetchAdd(member, offset, value));
      case "awaitSignal" ->
          Session.reply().put("value", buffer(request).waitUntil(offset, seen -> seen >= value));
      default -> throw new FabricException("unknown request '" + op + "'");
    };
  }

  private JsonNode join(JsonNode request) {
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
  private JsonNode allocate(JsonNode request) {
    Team team = team(request);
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

  private JsonNode get(SymmetricBuffer buffer, int member, long offset, int length) {
    ArrowBuf target = ExactBuffers.allocate(Batches.current().scratch(), length);
    try {
      buffer.get(member, offset, target.nioBuffer(0, length));
    } catch (RuntimeException e) {
      target.close();
      throw e;
    }
    ExportedBuffers exported = new ExportedBuffers();
    exported.onEnd(target::close);
    exported.add(target, session.server.memory.fabric().self());
    return session.export(exported);
  }

  private Team team(JsonNode request) {
    return session.handles.get(request.path("team"), Team.class);
  }

  private SymmetricBuffer buffer(JsonNode request) {
    return session.handles.get(request.path("buffer"), SymmetricBuffer.class);
  }
}

package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.report.Details;
import io.weft.spark.report.Statistics;
import io.weft.spark.runtime.Services;
import io.weft.spark.share.values.ListedValue;
import io.weft.spark.share.values.SharedValueMaster;

/** What Python is told of this process and of the application. */
final class Figures {
  private Figures() {}

  static JsonNode usage(PythonServer server) {
    Fabric fabric = server.memory.fabric();
    return PythonConnection.JSON
        .createObjectNode()
        .put("process", fabric.self().rank().name())
        .put("heap_limit", fabric.heap().limit())
        .put("heap_used", fabric.heap().usedBytes())
        .put("leases", server.memory.leases().grantedCount())
        .put("held_by_python", server.held.get())
        .put("mapped_bytes", server.mappedBytes.get())
        .put("fetched_bytes", server.copies.fetchedBytes())
        .put("streamed_bytes", server.streamedBytes.get());
  }

  /** On the driver. */
  static JsonNode status() {
    Statistics statistics = Services.get(Statistics.class);
    ObjectNode status = PythonConnection.JSON.createObjectNode();
    status.set("report", PythonConnection.JSON.valueToTree(statistics.settledReport()));
    ArrayNode processes = status.putArray("processes");
    for (Details.Member member : statistics.members()) {
      member
          .transports()
          .forEach(
              processes
                      .addObject()
                      .put("name", member.name())
                      .put("host_bytes", member.committedBytes())
                      .put("device_bytes", member.deviceBytes())
                      .putArray("transports")
                  ::add);
    }
    return status;
  }

  /** On the driver. */
  static JsonNode values() {
    SharedValueMaster master = SharedValueMaster.get();
    ObjectNode reply = PythonConnection.JSON.createObjectNode();
    ArrayNode values = reply.putArray("values");
    for (ListedValue value : master.list()) {
      values.add(
          PythonConnection.JSON
              .<ObjectNode>valueToTree(value)
              .put("sharedBytes", master.sharedBytes(value)));
    }
    return reply;
  }
}

package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.fabric.FabricException;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** What Python may ask, by the request's {@code op}. It is filled before the server starts. */
final class Requests {
  interface Handler {
    JsonNode answer(Session session, JsonNode request) throws IOException;
  }

  interface Action {
    void run(Session session, JsonNode request) throws IOException;
  }

  private final Map<String, Handler> handlers = new HashMap<>();
  private final Map<String, Action> listeners = new HashMap<>();

  void register(String op, Handler handler) {
    handlers.put(op, handler);
  }

  /** Python gets an empty reply when the action has ended. */
  void confirm(String op, Action action) {
    register(
        op,
        (session, request) -> {
          action.run(session, request);
          return Session.reply();
        });
  }

  /** Python waits for no reply, so a failure closes its connection. */
  void listen(String op, Action listener) {
    listeners.put(op, listener);
  }

  Optional<Action> listenerOf(JsonNode request) {
    return Optional.ofNullable(listeners.get(request.path("op").asText()));
  }

  JsonNode answer(Session session, JsonNode request) throws IOException {
    String op = request.path("op").asText();
    Handler handler = handlers.get(op);
    if (handler == null) {
      throw new FabricException("this process does not serve the request '" + op + "'");
    }
    return handler.answer(session, request);
  }
}

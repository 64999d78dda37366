package io.weft.spark.net;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Wire;
import java.io.Serializable;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * Asks a part of the driver, from an executor or from the driver itself. Each message is a record.
 * They travel as bytes, because Spark's RPC cannot load classes that came by {@code --jars}.
 */
public interface DriverRpc {
  /** A message whose reply is an {@code R}, which must be serializable too. */
  interface Request<R> extends Serializable {}

  /** A message with nothing to reply. */
  interface Notice extends Request<Boolean> {}

  /** Throws {@link FabricException} if the driver is out of reach. */
  <R> R ask(Request<R> request);

  /** Returns when the driver has heard it. */
  default void tell(Notice notice) {
    ask(notice);
  }

  /** An executor's side. {@code send} takes a message to {@link Handlers#answer}. */
  static DriverRpc over(UnaryOperator<byte[]> send) {
    return new DriverRpc() {
      @Override
      @SuppressWarnings("unchecked")
      public <R> R ask(Request<R> request) {
        return (R) Wire.deserialize(send.apply(Wire.serialize(request)));
      }
    };
  }

  /** The driver's side. No handler may block, as one thread serves all plugins. */
  final class Handlers implements DriverRpc {
    private final Map<Class<?>, Function<Object, Object>> byType = new ConcurrentHashMap<>();

    public <R, Q extends Request<R>> void register(Class<Q> type, Function<Q, R> handler) {
      byType.put(type, request -> handler.apply(type.cast(request)));
    }

    public <N extends Notice> void listen(Class<N> type, Consumer<N> listener) {
      register(
          type,
          notice -> {
            listener.accept(notice);
            return true;
          });
    }

    @Override
    @SuppressWarnings("unchecked")
    public <R> R ask(Request<R> request) {
      return (R) requireNonNull(byType.get(request.getClass()), "no handler").apply(request);
    }

    public byte[] answer(byte[] message) {
      return Wire.serialize(ask((Request<?>) Wire.deserialize(message)));
    }
  }
}

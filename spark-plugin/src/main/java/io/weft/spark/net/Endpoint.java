package io.weft.spark.net;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.PeerLostException;
import io.weft.spark.shim.SparkShim;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.client.RpcResponseCallback;
import org.apache.spark.network.client.TransportClient;
import org.apache.spark.network.client.TransportClientBootstrap;
import org.apache.spark.network.client.TransportClientFactory;
import org.apache.spark.network.crypto.AuthClientBootstrap;
import org.apache.spark.network.crypto.AuthServerBootstrap;
import org.apache.spark.network.protocol.OneWayMessage;
import org.apache.spark.network.server.OneForOneStreamManager;
import org.apache.spark.network.server.RpcHandler;
import org.apache.spark.network.server.StreamManager;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.server.TransportServerBootstrap;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.util.ThreadUtils;
import org.apache.spark.util.Utils;
import scala.Tuple2;

/**
 * A process's one port. It is built as Spark builds its block transfer service, so Spark's
 * authentication, encryption and {@code spark.shuffle.io.*} settings apply.
 */
public final class Endpoint implements AutoCloseable {
  /** Answers a request's body with a reply's body. May block. */
  @FunctionalInterface
  public interface Handler {
    ByteBuffer handle(ByteBuffer request);
  }

  /** Where to listen, and the host name by which peers know that place. */
  public record Address(String bindAddress, String host, int port) {
    /** An address of the one interface on which peers reach the process. */
    public String ownInterface() {
      return bindAddress.matches("[0.:\\[\\]]*") ? host : bindAddress;
    }
  }

  /** Spark's secret does not depend on it, and the real one is unknown when the driver starts. */
  private static final String APPLICATION_ID = "weft";

  private static final long MOST_UNSENT_BYTES = 32 << 20;
  private static final int LONG_REPLY = 128 << 10;

  /** Of long replies. */
  private final AtomicLong unsentBytes = new AtomicLong();

  private final Map<Operation, Handler> handlers = new ConcurrentHashMap<>();
  private final UUID token = UUID.randomUUID();
  private final Envelope envelope;
  private final TransportConf transportConf;
  private final ExecutorService workers;
  private final TransportContext context;
  private final TransportServer server;
  private final TransportClientFactory clients;
  private final String contact;

  public Endpoint(SparkConf conf, SecurityManager security, Address address, int cores) {
    envelope = new Envelope(IoCipher.of(security));
    transportConf = SparkShim.shuffleTransportConf(conf, cores, security);
    workers = ThreadUtils.newDaemonCachedThreadPool("weft-endpoint", Math.max(2, cores), 60);
    context = new TransportContext(transportConf, new Receiver());
    boolean authenticate = security.isAuthenticationEnabled();
    List<TransportServerBootstrap> serverSteps =
        authenticate ? List.of(new AuthServerBootstrap(transportConf, security)) : List.of();
    List<TransportClientBootstrap> clientSteps =
        authenticate
            ? List.of(new AuthClientBootstrap(transportConf, APPLICATION_ID, security))
            : List.of();
    server = listen(context, address, serverSteps, conf);
    clients = context.createClientFactory(clientSteps);
    contact = new Contact(address.host(), server.getPort(), token).text();
  }

  private static TransportServer listen(
      TransportContext context,
      Address address,
      List<TransportServerBootstrap> steps,
      SparkConf conf) {
    scala.Function1<Object, Tuple2<TransportServer, Object>> start =
        port -> {
          TransportServer started =
              context.createServer(address.bindAddress(), (Integer) port, steps);
          return new Tuple2<>(started, started.getPort());
        };
    return Utils.startServiceOnPort(address.port(), start, conf, "weft")._1();
  }

  /** What a peer passes to {@link #call} to reach this endpoint. */
  public String contact() {
    return contact;
  }

  public int maxRetries() {
    return transportConf.maxIORetries();
  }

  public Duration retryWait() {
    return Duration.ofMillis(transportConf.ioRetryWaitTimeMs());
  }

  /** For how long a peer may be silent. */
  public Duration timeout() {
    return Duration.ofMillis(transportConf.connectionTimeoutMs());
  }

  /** Whether replies are piling up in memory, since their readers or the network are slow. */
  public boolean isCongested() {
    return unsentBytes.get() > MOST_UNSENT_BYTES;
  }

  public void serve(Operation operation, Handler handler) {
    handlers.put(operation, handler);
  }

  /**
   * Sends a request. The result fails with {@link PeerLostException} if the connection does, which
   * may be worth a retry, and with another {@link FabricException} if the handler did.
   */
  public CompletableFuture<ByteBuffer> call(
      String peerContact, Operation operation, ByteBuffer body) {
    Contact peer = Contact.parse(peerContact);
    Reply reply = new Reply(peer);
    try {
      clients
          .createClient(peer.host(), peer.port())
          .sendRpc(envelope.request(peer.token(), operation, body), reply);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      reply.onFailure(e);
    } catch (Exception e) {
      reply.onFailure(e);
    }
    return reply.result;
  }

  @Override
  public void close() {
    server.close();
    clients.close();
    context.close();
    workers.shutdownNow();
  }

  private final class Reply implements RpcResponseCallback {
    private final CompletableFuture<ByteBuffer> result = new CompletableFuture<>();
    private final Contact peer;

    Reply(Contact peer) {
      this.peer = peer;
    }

    @Override
    public void onSuccess(ByteBuffer response) {
      try {
        result.complete(envelope.openReply(response));
      } catch (RuntimeException | Error e) {
        result.completeExceptionally(e);
      }
    }

    @Override
    public void onFailure(Throwable cause) {
      result.completeExceptionally(
          new PeerLostException(
              "no answer from " + peer.host() + ":" + peer.port() + ": " + cause, cause));
    }
  }

  private final class Receiver extends RpcHandler {
    private final StreamManager noStreams = new OneForOneStreamManager();

    @Override
    public void receive(TransportClient client, ByteBuffer message, RpcResponseCallback callback) {
      try {
        Operation operation = envelope.openRequest(message, token);
        ByteBuffer body = envelope.body(message);
        // The network thread must not block.
        workers.execute(() -> send(answer(operation, body), client, callback));
      } catch (RuntimeException e) {
        callback.onSuccess(envelope.failure(e));
      }
    }

    /** Only ever the mark that {@link #send} puts after a reply. */
    @Override
    public void receive(TransportClient client, ByteBuffer message) {}

    @SuppressWarnings("FutureReturnValueIgnored") // the listener hears of a failure too
    private void send(ByteBuffer reply, TransportClient client, RpcResponseCallback callback) {
      int length = reply.remaining();
      callback.onSuccess(reply);
      if (length >= LONG_REPLY) {
        // Spark does not say when a reply has left, but Netty says when what follows it has.
        unsentBytes.addAndGet(length);
        client
            .getChannel()
            .writeAndFlush(new OneWayMessage(new NioManagedBuffer(ByteBuffer.allocate(1))))
            .addListener(sent -> unsentBytes.addAndGet(-length));
      }
    }

    private ByteBuffer answer(Operation operation, ByteBuffer body) {
      try {
        Handler handler = handlers.get(operation);
        if (handler == null) {
          throw new FabricException("this process does not serve " + operation);
        }
        return envelope.success(handler.handle(body));
      } catch (RuntimeException | Error e) {
        // Unanswered, the caller would wait for the network time-out.
        return envelope.failure(e);
      }
    }

    @Override
    public StreamManager getStreamManager() {
      return noStreams;
    }
  }
}

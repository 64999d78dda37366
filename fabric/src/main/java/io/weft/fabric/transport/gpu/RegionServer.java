package io.weft.fabric.transport.gpu;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.Daemons;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.UnixSockets;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/**
 * Hands a rank's device regions to the processes of its host. One sends a token, and gets a {@link
 * Backing}'s message, or else the end. It keeps the connection for as long as it has the memory
 * open, and sees its end when the region is retired.
 */
final class RegionServer implements AutoCloseable {
  /** The first byte of a message whose rest says what went wrong. */
  static final byte FAILURE = 'F';

  private static final System.Logger LOG = System.getLogger(RegionServer.class.getName());
  private static final String SUFFIX = ".gpu";
  private static final int POLL_MILLIS = 250;

  private final UnixSockets sockets;
  private final Optional<Path> file;
  private final String address;
  private final Set<String> offered = new HashSet<>();

  /** Each has a use of the region that it was given. */
  private final Map<Integer, Optional<GpuRegion>> connections = new HashMap<>();

  private int listener = UnixSockets.NONE;
  private boolean closed;

  /** Without a {@code directory}, only processes in this network namespace reach it. */
  RegionServer(UnixSockets sockets, Optional<Path> directory) {
    String name = "weft-" + Long.toHexString(new SecureRandom().nextLong()) + SUFFIX;
    this.sockets = sockets;
    this.file =
        directory
            .map(folder -> folder.toAbsolutePath().resolve(name))
            .filter(
                path ->
                    path.toString().getBytes(StandardCharsets.UTF_8).length
                        <= UnixSockets.LONGEST_ADDRESS);
    this.address = file.map(Path::toString).orElse("@" + name);
  }

  UnixSockets sockets() {
    return sockets;
  }

  String address() {
    return address;
  }

  /** Equal for servers on one host that the same processes reach. */
  String scope() throws IOException {
    return file.isPresent()
        ? "directory"
        : Files.readSymbolicLink(Path.of("/proc/self/ns/net")).toString();
  }

  /** Harmless the second time. */
  synchronized void start() {
    if (listener != UnixSockets.NONE) {
      return;
    }
    try {
      if (file.isPresent()) {
        sweep(Files.createDirectories(requireNonNull(file.get().getParent())));
      }
      listener = sockets.listen(address);
    } catch (IOException | NativeCallException e) {
      throw new FabricException("cannot listen for peers: " + e.getMessage(), e);
    }
    Daemons.named("weft-device-regions").newThread(this::serve).start();
  }

  synchronized void offer(GpuRegion region) {
    offered.add(region.token());
  }

  synchronized void withdraw(GpuRegion region) {
    region.retire();
    offered.remove(region.token());
    connections.forEach(
        (connection, held) ->
            held.filter(region::equals).ifPresent(same -> sockets.stopSending(connection)));
  }

  /** It goes on until the last peer has let go. */
  @Override
  public synchronized void close() {
    closed = true;
    file.ifPresent(path -> path.toFile().delete());
  }

  private void serve() {
    for (List<Integer> watched = watched(); !watched.isEmpty(); watched = watched()) {
      try {
        sockets.awaitInput(watched, POLL_MILLIS).forEach(this::attend);
      } catch (NativeCallException e) {
        LOG.log(
            System.Logger.Level.WARNING, "Weft cannot take a peer's request for device memory", e);
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(POLL_MILLIS));
      }
    }
    sockets.close(listener);
  }

  private synchronized List<Integer> watched() {
    return closed && connections.isEmpty()
        ? List.of()
        : Stream.concat(connections.keySet().stream(), Stream.of(listener)).toList();
  }

  private synchronized void attend(int socket) {
    if (socket == listener) {
      sockets
          .accept(listener)
          .ifPresent(connection -> connections.put(connection, Optional.empty()));
    } else if (requireNonNull(connections.get(socket)).isPresent() || !answer(socket)) {
      requireNonNull(connections.remove(socket)).ifPresent(GpuRegion::release);
      sockets.close(socket);
    }
  }

  /** Returns whether the peer now holds a region. */
  private boolean answer(int connection) {
    try {
      UnixSockets.Message request = sockets.receive(connection);
      sockets.close(request.descriptor());
      Optional<GpuRegion> region =
          Optional.of(new String(request.bytes(), StandardCharsets.UTF_8))
              .filter(offered::contains)
              .flatMap(GpuRegion::retain);
      connections.put(connection, region);
      region.ifPresent(found -> send(connection, found));
      return region.isPresent();
    } catch (NativeCallException peerHasLeft) {
      return false;
    }
  }

  private void send(int connection, GpuRegion region) {
    UnixSockets.Message reply;
    try {
      reply = region.export();
    } catch (FabricException e) {
      String text = (char) FAILURE + "its owner cannot export it: " + e.getMessage();
      reply = new UnixSockets.Message(text.getBytes(StandardCharsets.UTF_8), UnixSockets.NONE);
    }
    try {
      sockets.send(connection, reply);
    } finally {
      sockets.close(reply.descriptor());
    }
  }

  /** Removes the sockets of processes that were killed. A new one may not be listening yet. */
  private void sweep(Path folder) throws IOException {
    long aMinuteAgo = System.currentTimeMillis() - TimeUnit.MINUTES.toMillis(1);
    try (DirectoryStream<Path> others = Files.newDirectoryStream(folder, "weft-*" + SUFFIX)) {
      for (Path other : others) {
        if (other.toFile().lastModified() < aMinuteAgo && isDeserted(other)) {
          other.toFile().delete();
        }
      }
    }
  }

  private boolean isDeserted(Path socket) {
    try {
      sockets.close(sockets.connect(socket.toString()));
      return false;
    } catch (NativeCallException e) {
      return e.code() == UnixSockets.ECONNREFUSED;
    }
  }
}

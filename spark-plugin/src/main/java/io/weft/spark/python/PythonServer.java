package io.weft.spark.python;

import io.weft.fabric.memory.Daemons;
import io.weft.fabric.share.SharedMemory;
import io.weft.spark.python.broadcast.PythonBroadcasts;
import io.weft.spark.report.Fallback;
import io.weft.spark.task.RunningTasks;
import io.weft.spark.values.LocalValues;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.apache.spark.SparkEnv;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Serves the Python processes beside this JVM, on a Unix socket that only its user can reach. The
 * socket lies in Spark's first local folder, which Spark names to its Python workers.
 */
public final class PythonServer {
  private static final Logger LOG = LoggerFactory.getLogger(PythonServer.class);
  private static final String SOCKET = "socket";

  final SharedMemory memory;
  final RunningTasks tasks;
  final LocalValues values;
  final FetchedCopies copies;
  final PythonBroadcasts broadcasts;
  final AtomicLong mappedBytes = new AtomicLong();
  final AtomicLong streamedBytes = new AtomicLong();
  final AtomicInteger held = new AtomicInteger();

  private final ServerSocketChannel listener;
  private final Optional<WorkerHook> hook;
  private final ExecutorService threads =
      Executors.newCachedThreadPool(Daemons.named("weft-python"));

  private PythonServer(
      SharedMemory memory,
      RunningTasks tasks,
      LocalValues values,
      PythonBroadcasts broadcasts,
      Consumer<Fallback> fallbacks)
      throws IOException {
    this.memory = memory;
    this.tasks = tasks;
    this.values = values;
    this.broadcasts = broadcasts;
    this.listener = listen(folder());
    this.copies = new FetchedCopies(memory, fallbacks);
    this.hook = WorkerHook.install(folder());
  }

  /** A failure leaves everything but the Python module working. */
  public static Optional<PythonServer> start(
      SharedMemory memory,
      RunningTasks tasks,
      LocalValues values,
      PythonBroadcasts broadcasts,
      Consumer<Fallback> fallbacks) {
    try {
      PythonServer server = new PythonServer(memory, tasks, values, broadcasts, fallbacks);
      server.threads.execute(server::accept);
      return Optional.of(server);
    } catch (IOException | UnsupportedOperationException e) {
      LOG.info("Weft's Python module cannot work in this process: {}", e.toString());
      return Optional.empty();
    }
  }

  static Path folder() {
    return SparkEnv.get()
        .blockManager()
        .diskBlockManager()
        .localDirs()[0]
        .toPath()
        .toAbsolutePath()
        .resolve("weft-python");
  }

  private static ServerSocketChannel listen(Path folder) throws IOException {
    Files.createDirectory(
        folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    try {
      return bind(folder.resolve(SOCKET));
    } catch (IOException pathTooLong) {
      // A socket's path has room for about 100 characters.
      Path shortcut =
          Files.createSymbolicLink(Path.of("/tmp", "weft-" + UUID.randomUUID()), folder);
      try {
        return bind(shortcut.resolve(SOCKET));
      } finally {
        Files.delete(shortcut);
      }
    }
  }

  private static ServerSocketChannel bind(Path path) throws IOException {
    ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      return listener.bind(UnixDomainSocketAddress.of(path), /* backlog= */ 1024);
    } catch (IOException e) {
      listener.close();
      throw e;
    }
  }

  private void accept() {
    while (listener.isOpen()) {
      try {
        serve(listener.accept());
      } catch (IOException e) {
        // Closed, or out of descriptors for now.
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(100));
      }
    }
  }

  private void serve(SocketChannel socket) throws IOException {
    try {
      threads.execute(new Session(this, socket));
    } catch (RejectedExecutionException stopped) {
      socket.close();
    }
  }

  /** An interrupt closes the socket that its thread waits on. */
  public void stop() {
    hook.ifPresent(WorkerHook::remove);
    threads.shutdownNow();
  }
}

package io.weft.spark.python;

import io.weft.arrow.share.Batches;
import io.weft.fabric.memory.Daemons;
import io.weft.fabric.share.SharedMemory;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.python.keyed.KeyedValues;
import io.weft.spark.report.Fallback;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** Serves the Python processes beside this JVM, on a Unix socket that only its user can reach. */
final class PythonServer {
  private static final String SOCKET = "socket";

  final SharedMemory memory;
  final Batches batches;
  final Application application;
  final Requests requests = new Requests();
  final FetchedCopies copies;
  final AtomicLong mappedBytes = new AtomicLong();
  final AtomicLong streamedBytes = new AtomicLong();
  final AtomicInteger held = new AtomicInteger();

  private final ServerSocketChannel listener;
  private final ExecutorService threads =
      Executors.newCachedThreadPool(Daemons.named("weft-python"));

  /** Makes {@code folder}. */
  PythonServer(
      Path folder,
      SharedMemory memory,
      Batches batches,
      DriverRpc driver,
      Application application,
      Consumer<Fallback> fallbacks)
      throws IOException {
    this.memory = memory;
    this.application = application;
    this.batches = batches;
    this.listener = listen(folder);
    this.copies = new FetchedCopies(memory, fallbacks);
    Session.serve(requests);
    new ValueRequests(memory, batches, new KeyedValues(memory, driver), application)
        .serve(requests);
  }

  void start() {
    threads.execute(this::accept);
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
  void stop() {
    threads.shutdownNow();
  }
}

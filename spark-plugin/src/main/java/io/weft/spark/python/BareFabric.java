package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.rank.Messenger;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SharedObjectDirectory;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.fabric.transport.gpu.GpuTransport;
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.nativeloader.LibraryLoader;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.python.keyed.VersionDirectory;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;

/**
 * One rank with no Spark, which serves Python's values until its input ends. The hardware kit runs
 * it. Arguments: the socket's folder, and any folders of libraries.
 */
public final class BareFabric implements Application, Messenger {
  private static final long HOST_HEAP = 1L << 30;

  private final List<Path> libraryPath;

  private BareFabric(List<Path> libraryPath) {
    this.libraryPath = libraryPath;
  }

  public static void main(String[] args) throws IOException, UnreachableException {
    BareFabric application = new BareFabric(Arrays.stream(args).skip(1).map(Path::of).toList());
    try (Fabric fabric =
        Fabric.join(
            new Rank("bare"),
            application.startTransports(),
            MemoryBudget.fixed(HOST_HEAP),
            new LocalDirectory(),
            Fabric.Upkeep.DEFAULT)) {
      SharedMemory memory =
          SharedMemory.of(
              fabric,
              new Leases(fabric, application),
              new SharedObjectDirectory(rank -> true, System::nanoTime)::answer);
      Batches batches = new Batches(memory, () -> Scope.PROCESS);
      batches.makeCurrent();
      DriverRpc.Handlers driver = new DriverRpc.Handlers();
      new VersionDirectory().serve(driver);
      PythonServer server =
          new PythonServer(
              Path.of(args[0]), memory, batches, driver, application, System.err::println);
      server.requests.confirm("measured", (session, request) -> {});
      server.start();
      System.out.println("ready");
      System.in.transferTo(OutputStream.nullOutputStream());
    }
  }

  private List<Transport> startTransports() throws UnreachableException {
    LibraryLoader loader = new LibraryLoader(libraryPath);
    GpuTransport.Options options =
        new GpuTransport.Options(
            GpuTransport.Assignment.of(Optional.empty()),
            Optional.empty(),
            Optional.empty(),
            Map.of(),
            (name, reason) -> {});
    List<Transport> transports = new ArrayList<>();
    for (String name : GpuTransport.NAMES) {
      try {
        transports.add(GpuTransport.start(name, loader, options));
        break;
      } catch (UnreachableException e) {
        System.err.println(name + ": " + e.reason());
      }
    }
    transports.add(ShmTransport.start(loader, null, ShmTransport.PeerAccess.MAP));
    return transports;
  }

  @Override
  public List<Path> libraryPath() {
    return libraryPath;
  }

  @Override
  public JsonNode forTask(JsonNode request, Callable<JsonNode> work) throws Exception {
    return work.call();
  }

  @Override
  public Scope scopeOf(JsonNode request) {
    return Scope.PROCESS;
  }

  @Override
  public String connectSessionOf(JsonNode request) {
    return "";
  }

  /** There is no driver to list it. */
  @Override
  public void list(BatchId id, JsonNode request) {}

  /** Nobody calls: a rank answers itself without a message. */
  @Override
  public void serve(Topic topic, UnaryOperator<byte[]> handler) {}

  @Override
  public CompletableFuture<byte[]> call(Peer peer, Topic topic, byte[] request) {
    return CompletableFuture.failedFuture(new PeerLostException(peer.rank()));
  }
}

package io.weft.fabric.testing;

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
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.nativeloader.LibraryLoader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;

/** Several ranks in this one process, which reach each other by shared memory and plain calls. */
public final class LocalRanks implements AutoCloseable {
  /** One of them. */
  public record Node(Fabric fabric, Messenger messenger) {}

  private final LocalDirectory directory = new LocalDirectory();
  private final SharedObjectDirectory objects =
      new SharedObjectDirectory(rank -> true, System::nanoTime);
  private final List<Fabric> fabrics = new ArrayList<>();
  private final Map<String, UnaryOperator<byte[]>> handlers = new ConcurrentHashMap<>();

  /** Any {@code preferred} transports come before shared memory. */
  public Node join(
      String name, long heapSize, ShmTransport.PeerAccess access, Transport... preferred) {
    Fabric fabric;
    try {
      List<Transport> transports = new ArrayList<>(List.of(preferred));
      transports.add(ShmTransport.start(new LibraryLoader(List.of()), null, access));
      fabric =
          Fabric.join(
              new Rank(name),
              transports,
              MemoryBudget.fixed(heapSize),
              directory,
              new Fabric.Upkeep(Duration.ofMillis(20), Duration.ofMinutes(1)));
    } catch (UnreachableException e) {
      throw new AssertionError(e);
    }
    fabrics.add(fabric);
    return new Node(fabric, new Calls(name));
  }

  /** Once for each node. */
  public SharedMemory memoryOf(Node node) {
    return SharedMemory.of(
        node.fabric(), new Leases(node.fabric(), node.messenger()), objects::answer);
  }

  public LocalDirectory directory() {
    return directory;
  }

  @Override
  public void close() {
    fabrics.forEach(Fabric::close);
  }

  private final class Calls implements Messenger {
    private final String name;

    Calls(String name) {
      this.name = name;
    }

    @Override
    public void serve(Topic topic, UnaryOperator<byte[]> handler) {
      handlers.put(name + topic, handler);
    }

    @Override
    public CompletableFuture<byte[]> call(Peer peer, Topic topic, byte[] request) {
      if (directory.find(List.of(peer.rank())).isEmpty()) {
        return CompletableFuture.failedFuture(new PeerLostException(peer.rank()));
      }
      return CompletableFuture.supplyAsync(
          () -> handlers.get(peer.rank().name() + topic).apply(request), Runnable::run);
    }
  }
}

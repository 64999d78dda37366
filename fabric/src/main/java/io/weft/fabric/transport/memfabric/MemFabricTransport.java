package io.weft.fabric.transport.memfabric;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.FixedPool;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.DeviceMemory;
import io.weft.fabric.transport.MemorySource;
import io.weft.fabric.transport.RoundTrip;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.NativeLibraryException;
import io.weft.nativeloader.memfabric.Smem;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.Optional;

/**
 * MemFabric's big memory, in DRAM or HBM. Each rank gives the world one slice, from which its
 * regions are cut. A rank's number must never be given out twice: a reader of the dead one would
 * get its successor's bytes.
 */
public final class MemFabricTransport implements Transport, DeviceMemory {
  public static final String NAME = "memfabric";

  /** Completes the sentence "To change that, ...". */
  public static final String REMEDY =
      "put the libraries of MemFabric "
          + Smem.RELEASE
          + " in one folder on both the library path and LD_LIBRARY_PATH, and reserve the huge pages that it needs";

  private static final int ZEROS = 2 << 20;

  /**
   * What all ranks of a world agree on.
   *
   * @param size the most ranks that can ever join
   * @param bytesPerRank is rounded down to MemFabric's granule
   */
  public record World(
      String storeUrl, int size, Smem.Protocol protocol, long bytesPerRank, boolean onDevice) {}

  private final Smem.Seat seat;
  private final Membership membership;
  private final FixedPool pool;
  private final String library;

  private MemFabricTransport(Smem smem, Smem.Seat seat) throws UnreachableException {
    this.seat = seat;
    this.library = smem.describe();
    this.membership = new Membership(smem, seat);
    this.pool = new FixedPool("MemFabric's slice", seat.bytes(), this::cut);
  }

  /** Hosts a world's store in this process, which need not be a rank, and returns its URL. */
  public static String createStore(LibraryLoader loader, String host) throws UnreachableException {
    try {
      InetAddress address = InetAddress.getByName(host);
      String url = Smem.url(address.getHostAddress(), freePort(address));
      Smem.load(loader).createStore(url);
      return url;
    } catch (IOException | NativeLibraryException | NativeCallException e) {
      throw new UnreachableException(String.valueOf(e.getMessage()), e);
    }
  }

  /** Joins, listening on {@code host}, and proves itself. */
  public static MemFabricTransport start(
      LibraryLoader loader, World world, int rank, String host, int deviceId)
      throws UnreachableException {
    if (rank >= world.size()) {
      throw new UnreachableException(
          "all " + world.size() + " ranks of MemFabric's world have been given out");
    }
    MemFabricTransport transport;
    try {
      InetAddress address = InetAddress.getByName(host);
      long bytes = Math.max(Smem.GRANULE, world.bytesPerRank() & -Smem.GRANULE);
      transport =
          new MemFabricTransport(
              Smem.load(loader),
              new Smem.Seat(
                  world.storeUrl(),
                  world.size(),
                  rank,
                  address.getHostAddress(),
                  freePort(address),
                  deviceId,
                  world.protocol(),
                  bytes,
                  world.onDevice()));
    } catch (IOException | NativeLibraryException | NativeCallException e) {
      throw new UnreachableException(String.valueOf(e.getMessage()), e);
    }
    try (Window own = transport.global(rank, 0, RoundTrip.LENGTH, () -> {})) {
      RoundTrip.prove(known -> own.put(0, known), found -> own.get(0, found));
      return transport;
    } catch (FabricException e) {
      transport.close();
      throw new UnreachableException(String.valueOf(e.getMessage()), e);
    }
  }

  /** The library and its release. */
  public String describe() {
    return library;
  }

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public boolean isOneSided() {
    return true;
  }

  /** Published only once this rank has joined, which the library's own join does not tell peers. */
  @Override
  public String contact() {
    return seat.storeUrl() + " " + seat.rank();
  }

  @Override
  public Optional<MemorySource> memorySource() {
    return seat.onDevice() ? Optional.empty() : Optional.of(this);
  }

  @Override
  public Optional<DeviceMemory> deviceMemory() {
    return seat.onDevice() ? Optional.of(this) : Optional.empty();
  }

  @Override
  public long capacity() {
    return pool.capacity();
  }

  @Override
  public Window commit(long size) {
    return pool.commit(size, MemFabricTransport::zero);
  }

  @Override
  public void abandon(Window memory) {
    pool.abandon(memory);
  }

  @Override
  public Optional<Export> export(int regionId, Window memory) {
    return pool.offsetOf(memory).map(offset -> new Export(offset.toString(), () -> {}));
  }

  @Override
  public Link connect(String contact) throws UnreachableException {
    if (!contact.startsWith(seat.storeUrl() + " ")) {
      throw new UnreachableException("it is in another MemFabric world");
    }
    int rank = Integer.parseInt(contact.substring(seat.storeUrl().length() + 1));
    return new Link() {
      @Override
      public Window open(String key, long size) {
        return global(rank, Long.parseLong(key), size, () -> {});
      }

      /** A get from a rank that has left still succeeds. */
      @Override
      public boolean needsDirectory() {
        return true;
      }
    };
  }

  @Override
  public void close() {
    membership.close();
  }

  private Window cut(long offset, long size, Runnable release) {
    if (seat.onDevice()) {
      return global(seat.rank(), offset, size, release);
    }
    long address = membership.baseOf(seat.rank(), /* onDevice= */ false) + offset;
    Runnable stay = membership.retain();
    return new HostWindow(
        address,
        size,
        () -> {
          release.run();
          stay.run();
        });
  }

  private Window global(int rank, long offset, long size, Runnable release) {
    // The library takes a minute and a half to refuse a range that leaves the slice.
    Objects.checkFromIndexSize(offset, size, seat.bytes());
    return new GlobalWindow(
        membership, rank, membership.baseOf(rank, seat.onDevice()) + offset, size, release);
  }

  private static void zero(Window window) {
    ByteBuffer zeros = ByteBuffer.allocate((int) Math.min(ZEROS, window.size()));
    for (long done = 0; done < window.size(); done += ZEROS) {
      window.put(done, zeros.limit((int) Math.min(ZEROS, window.size() - done)));
    }
  }

  /** The library cannot pick a port by itself. */
  private static int freePort(InetAddress address) throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, address)) {
      return socket.getLocalPort();
    }
  }
}

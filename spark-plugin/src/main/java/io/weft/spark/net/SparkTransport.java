package io.weft.spark.net;

import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Transfer;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Replies;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.spark.conf.Settings;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;

/**
 * Puts and gets as messages that the region's owner serves. It reaches every peer that Spark
 * reaches, and it owns the endpoint.
 *
 * <pre>
 * get:  | region: 4 | offset: 8 | length: 4 |     answered with the bytes
 * put:  | region: 4 | offset: 8 | bytes     |     answered with nothing
 * </pre>
 */
public final class SparkTransport implements Transport {
  public static final String NAME = "spark";

  private static final int ADDRESS_LENGTH = Integer.BYTES + Long.BYTES;

  /** Longer copies go piece by piece, which bounds the memory on both sides. */
  private static final int PIECE = 2 << 20;

  private final Endpoint endpoint;
  private final boolean carriesData;
  private final Map<Integer, Window> exported = new ConcurrentHashMap<>();

  /** Without {@code carriesData}, peers can find the endpoint but no route uses it. */
  public SparkTransport(Endpoint endpoint, boolean carriesData) {
    this.endpoint = endpoint;
    this.carriesData = carriesData;
    if (carriesData) {
      endpoint.serve(Operation.GET, this::serveGet);
      endpoint.serve(Operation.PUT, this::servePut);
    }
  }

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public boolean isOneSided() {
    return false;
  }

  @Override
  public String contact() {
    return endpoint.contact();
  }

  @Override
  public Optional<Export> export(int regionId, Window memory) {
    exported.put(regionId, memory);
    return Optional.of(new Export(Integer.toString(regionId), () -> exported.remove(regionId)));
  }

  @Override
  public Link connect(String contact) throws UnreachableException {
    if (!carriesData) {
      throw new UnreachableException("add it to " + Settings.TRANSPORTS.key());
    }
    return (key, size) -> new ServedWindow(contact, Integer.parseInt(key), size);
  }

  @Override
  public void close() {
    endpoint.close();
  }

  private ByteBuffer serveGet(ByteBuffer request) {
    Window region = region(request.getInt());
    long offset = request.getLong();
    ByteBuffer bytes = ByteBuffer.allocate(Objects.checkIndex(request.getInt(), PIECE + 1));
    region.get(offset, bytes);
    return bytes;
  }

  private ByteBuffer servePut(ByteBuffer request) {
    region(request.getInt()).put(request.getLong(), request);
    return ByteBuffer.allocate(0);
  }

  private Window region(int regionId) {
    Window region = exported.get(regionId);
    if (region == null) {
      throw new RegionGoneException("region " + regionId + " is retired");
    }
    return region;
  }

  /** Keeps a late reply out of a buffer that its owner has given up on, and may have freed. */
  private static final class Fuse {
    private boolean blown;

    synchronized ByteBuffer copy(ByteBuffer from, ByteBuffer to) {
      if (blown) {
        throw new CancellationException();
      }
      return to.put(from);
    }

    synchronized void blow() {
      blown = true;
    }
  }

  private final class ServedWindow implements Window {
    private final String contact;
    private final int regionId;
    private final long size;
    private volatile boolean closed;

    ServedWindow(String contact, int regionId, long size) {
      this.contact = contact;
      this.regionId = regionId;
      this.size = size;
    }

    @Override
    public long size() {
      return size;
    }

    @Override
    public void get(long offset, ByteBuffer target) {
      Replies.await(getAsync(offset, target));
    }

    @Override
    public void put(long offset, ByteBuffer source) {
      Replies.await(putAsync(offset, source));
    }

    @Override
    public CompletableFuture<Void> getAsync(long offset, ByteBuffer target) {
      Fuse fuse = new Fuse();
      return inPieces(
          offset,
          target,
          fuse,
          (at, piece) ->
              call(Operation.GET, request(at, Integer.BYTES).putInt(piece.remaining()))
                  .thenAccept(reply -> fuse.copy(reply, piece)));
    }

    @Override
    public CompletableFuture<Void> putAsync(long offset, ByteBuffer source) {
      Fuse fuse = new Fuse();
      return inPieces(
          offset,
          source,
          fuse,
          (at, piece) ->
              call(Operation.PUT, fuse.copy(piece, request(at, piece.remaining())))
                  .thenAccept(reply -> {}));
    }

    @Override
    public void close() {
      closed = true;
    }

    private CompletableFuture<Void> inPieces(
        long offset,
        ByteBuffer buffer,
        Fuse fuse,
        BiFunction<Long, ByteBuffer, CompletableFuture<Void>> copy) {
      int length = buffer.remaining();
      Objects.checkFromIndexSize(offset, length, size);
      CompletableFuture<Void> done =
          copy.apply(offset, buffer.slice(buffer.position(), Math.min(PIECE, length)));
      for (long start = PIECE; start < length; start += PIECE) {
        long at = offset + start;
        ByteBuffer piece =
            buffer.slice(buffer.position() + (int) start, (int) Math.min(PIECE, length - start));
        // Not on the network thread: a call may have to connect first.
        done = done.thenComposeAsync(previous -> copy.apply(at, piece));
      }
      return new Transfer(fuse::blow).follow(done);
    }

    private ByteBuffer request(long offset, int extra) {
      return ByteBuffer.allocate(ADDRESS_LENGTH + extra).putInt(regionId).putLong(offset);
    }

    private CompletableFuture<ByteBuffer> call(Operation operation, ByteBuffer request) {
      return closed
          ? CompletableFuture.failedFuture(new RegionGoneException("the region is closed"))
          : endpoint.call(contact, operation, request.flip());
    }
  }
}

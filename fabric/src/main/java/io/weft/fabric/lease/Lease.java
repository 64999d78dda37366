package io.weft.fabric.lease;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.Mapping;
import io.weft.fabric.memory.UseCount;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.CheckedWindows;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Replies;
import io.weft.fabric.transport.MappableFile;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;

/** Keeps an object's memory from being reused. Thread-safe. */
public final class Lease implements AutoCloseable {
  /**
   * A get from one of the object's extents.
   *
   * @param position within the extent
   */
  public record Read(Extent extent, long position, ByteBuffer target) {}

  /** One more holder of a lease. Only its first close counts. */
  public interface Retention extends AutoCloseable {
    @Override
    void close();
  }

  private static final int MOST_READS_IN_FLIGHT = 8;

  private final Peer owner;
  private final CheckedWindows checked;
  private final Contents contents;
  private final Runnable endSoon;
  private final BooleanSupplier endNow;
  private final List<Mapping> mappings = new ArrayList<>();
  private final UseCount uses = new UseCount(this::end);
  private volatile boolean verified;

  Lease(
      Peer owner,
      CheckedWindows checked,
      Contents contents,
      Runnable endSoon,
      BooleanSupplier endNow) {
    this.checked = checked;
    this.owner = owner;
    this.contents = contents;
    this.endSoon = endSoon;
    this.endNow = endNow;
  }

  public Peer owner() {
    return owner;
  }

  public Contents contents() {
    return contents;
  }

  /**
   * Maps the extents copy-on-write, so that no write reaches the object, and returns their
   * addresses, which are valid until the lease ends. Empty if they cannot be mapped.
   */
  public Optional<long[]> map(List<Extent> extents) {
    return map(extents, Mapping.Mode.PRIVATE);
  }

  /** As {@link #map(List)}, in one of the private modes. */
  public Optional<long[]> map(List<Extent> extents, Mapping.Mode mode) {
    Map<Integer, Extent> spans = new HashMap<>();
    for (Extent extent : extents) {
      if (extent.length() > 0) {
        spans.merge(extent.regionId(), extent, Lease::span);
      }
    }
    Map<Integer, Long> regionAddresses = new HashMap<>();
    for (Extent span : spans.values()) {
      Optional<Mapping> mapping =
          owner.map(span.regionId(), new Mapping.Request(span.offset(), span.length(), mode));
      if (mapping.isEmpty()) {
        return Optional.empty();
      }
      synchronized (mappings) {
        mappings.add(mapping.get());
      }
      regionAddresses.put(span.regionId(), mapping.get().address() - span.offset());
    }
    return Optional.of(
        extents.stream()
            .mapToLong(
                extent -> regionAddresses.getOrDefault(extent.regionId(), 0L) + extent.offset())
            .toArray());
  }

  /** The region of an extent that is not empty. The fabric closes the window. */
  public Window regionOf(Extent extent) {
    return checked.of(owner, extent.regionId(), owner.window(extent.regionId()));
  }

  /** The file behind an extent that is not empty, if it has one that this host can open. */
  public Optional<MappableFile> fileOf(Extent extent) {
    return owner.fileOf(extent.regionId());
  }

  /** Gets all of them. Nothing may rely on the bytes before {@link #verifyReads}. */
  public void get(List<Read> reads) {
    Deque<CompletableFuture<Void>> inFlight = new ArrayDeque<>();
    try {
      for (Read read : reads) {
        Extent extent = read.extent();
        Objects.checkFromIndexSize(read.position(), read.target().remaining(), extent.length());
        if (inFlight.size() == MOST_READS_IN_FLIGHT) {
          Replies.await(inFlight.remove());
        }
        inFlight.add(regionOf(extent).getAsync(extent.offset() + read.position(), read.target()));
      }
      while (!inFlight.isEmpty()) {
        Replies.await(inFlight.remove());
      }
    } finally {
      // The caller is about to free the targets.
      inFlight.forEach(get -> get.cancel(false));
    }
  }

  /**
   * Ends the lease, and throws unless it was in force until now. An owner that cannot prove this
   * process dead takes the directory's word for it.
   */
  public void verifyReads() {
    if (!endNow.getAsBoolean()) {
      throw new FabricException(
          "rank "
              + owner.rank()
              + " ended the lease in mid-read, as it took this process for dead");
    }
    verified = true;
  }

  /** Keeps the lease past {@link #close}, until the result is closed too. */
  public Retention retain() {
    uses.enter();
    AtomicBoolean held = new AtomicBoolean(true);
    return () -> {
      if (held.getAndSet(false)) {
        uses.exit();
      }
    };
  }

  /** Closing twice is harmless. */
  @Override
  public void close() {
    uses.close();
  }

  private void end() {
    synchronized (mappings) {
      mappings.forEach(Mapping::close);
    }
    if (!verified) {
      endSoon.run();
    }
  }

  private static Extent span(Extent one, Extent other) {
    long start = Math.min(one.offset(), other.offset());
    return new Extent(one.regionId(), start, Math.max(one.end(), other.end()) - start);
  }
}

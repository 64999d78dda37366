package io.weft.arrow.memory;

import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.ForeignAllocation;

/** Arrow buffers on the extents of a leased object. */
public final class LeasedBuffers {
  private static final int READ_PIECE = 2 << 20;

  private static final class Mapped extends ForeignAllocation {
    private final Runnable release;

    Mapped(long address, long length, Runnable release) {
      super(length, address);
      this.release = release;
    }

    @Override
    protected void release0() {
      release.run();
    }
  }

  private LeasedBuffers() {}

  /**
   * Adds a buffer for each extent to {@code buffers}, which the caller closes, also if this throws.
   * Mapped ones keep the lease for as long as Arrow counts references to them; copies end it.
   */
  public static void open(
      Lease lease, List<Extent> extents, BufferAllocator allocator, List<ArrowBuf> buffers) {
    if (!map(lease, extents, allocator, buffers)) {
      copy(lease, extents, allocator, buffers);
    }
  }

  /** As {@link #open}, but returns false instead of copying. */
  public static boolean map(
      Lease lease, List<Extent> extents, BufferAllocator allocator, List<ArrowBuf> buffers) {
    Optional<long[]> addresses = lease.map(extents);
    for (int i = 0; addresses.isPresent() && i < extents.size(); i++) {
      long length = extents.get(i).length();
      buffers.add(
          length == 0 ? allocator.getEmpty() : wrap(lease, addresses.get()[i], length, allocator));
    }
    return addresses.isPresent();
  }

  private static ArrowBuf wrap(Lease lease, long address, long length, BufferAllocator allocator) {
    Runnable release = lease.retain();
    try {
      return allocator.wrapForeignAllocation(new Mapped(address, length, release));
    } catch (RuntimeException | Error e) {
      // Arrow releases after some failures, but not when the allocator is over its limit.
      release.run();
      throw e;
    }
  }

  private static void copy(
      Lease lease, List<Extent> extents, BufferAllocator allocator, List<ArrowBuf> buffers) {
    List<Lease.Read> reads = new ArrayList<>();
    for (Extent extent : extents) {
      ArrowBuf buffer = ExactBuffers.allocate(allocator, extent.length());
      buffers.add(buffer);
      for (long done = 0; done < extent.length(); done += READ_PIECE) {
        int piece = (int) Math.min(READ_PIECE, extent.length() - done);
        reads.add(new Lease.Read(extent, done, buffer.nioBuffer(done, piece)));
      }
    }
    lease.get(reads);
    lease.verifyReads();
  }
}

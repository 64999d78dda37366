package io.weft.arrow.memory;

import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;

/** Arrow buffers on the extents of a leased object. */
public final class LeasedBuffers {
  private static final int READ_PIECE = 2 << 20;

  private LeasedBuffers() {}

  /**
   * Adds a buffer for each extent to {@code buffers}, which the caller closes, also if this throws.
   * Mapped ones keep the lease for as long as Arrow counts references to them; copies end it.
   *
   * @return whether they are mapped
   */
  public static boolean open(
      Lease lease, List<Extent> extents, BufferAllocator allocator, List<ArrowBuf> buffers) {
    boolean mapped = map(lease, extents, allocator, buffers);
    if (!mapped) {
      copy(lease, extents, allocator, buffers);
    }
    return mapped;
  }

  /** As {@link #open}, but returns false instead of copying. */
  public static boolean map(
      Lease lease, List<Extent> extents, BufferAllocator allocator, List<ArrowBuf> buffers) {
    Optional<long[]> addresses = lease.map(extents);
    for (int i = 0; addresses.isPresent() && i < extents.size(); i++) {
      long length = extents.get(i).length();
      buffers.add(
          length == 0
              ? allocator.getEmpty()
              : ForeignBuffers.wrap(addresses.get()[i], length, allocator, lease.retain()::close));
    }
    return addresses.isPresent();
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

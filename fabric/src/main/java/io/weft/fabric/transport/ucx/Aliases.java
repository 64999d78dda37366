package io.weft.fabric.transport.ucx;

import io.weft.fabric.FabricException;
import io.weft.nativeloader.Libc;
import java.util.Optional;

/**
 * Second mappings of regions, for peers to use. Over TCP, UCX copies at whatever address a peer
 * names, and a peer may name a region long after its end. So an alias's addresses hold zeros from
 * then on, and are never unmapped or used again.
 */
final class Aliases {
  /** The largest page size of the supported processors. */
  private static final long GRANULE = 64 << 10;

  /** Cut from few large ranges, dead aliases merge into few of the kernel's mappings. */
  private static final long RANGE = 64 << 20;

  /** A quarter of x86-64's address space. */
  private static final long MOST_BYTES = 1L << 45;

  private static long next;
  private static long end;
  private static long takenBytes;

  /** Where the region's first byte now also lies, until {@code blank} runs. */
  record Alias(long address, Runnable blank) {}

  private Aliases() {}

  /** Empty for private memory, which cannot be mapped twice. */
  static Optional<Alias> of(Libc libc, long address, long size) {
    long lead = address % libc.pageSize();
    long length = (lead + size + GRANULE) & -GRANULE;
    long start = take(libc, length);
    if (!libc.mapAgainAt(start, address - lead, Math.max(1, lead + size))) {
      return Optional.empty();
    }
    return Optional.of(new Alias(start + lead, () -> libc.blankAt(start, length)));
  }

  private static synchronized long take(Libc libc, long length) {
    if (end - next < length) {
      long size = Math.max(RANGE, length);
      if (takenBytes + size > MOST_BYTES) {
        throw new FabricException("retired regions have used up the address space for peers");
      }
      next = libc.mapBlank(size);
      end = next + size;
      takenBytes += size;
    }
    next += length;
    return next - length;
  }
}

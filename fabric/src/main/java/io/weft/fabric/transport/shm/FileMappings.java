package io.weft.fabric.transport.shm;

import io.weft.fabric.memory.Garbage;
import io.weft.fabric.memory.Mapping;
import io.weft.nativeloader.Libc;
import io.weft.nativeloader.NativeCallException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Maps parts of region files into address ranges that are reused but never unmapped. Arrow and
 * Spark hand out raw pointers, and one that is used too late must not kill the process.
 */
final class FileMappings {
  /** The largest page size of the supported processors. */
  private static final long GRANULE = 64 << 10;

  /** The JVM dies if the process reaches the kernel's limit on mappings, 65,530 by default. */
  private static final int MOST_MAPPINGS = 8192;

  /** Blank ranges by their size, a power of two; the longest unused first. */
  private static final Map<Long, Deque<Long>> BLANK_RANGES = new HashMap<>();

  private static final AtomicInteger OPEN = new AtomicInteger();

  private FileMappings() {}

  /**
   * Returns empty if the process can take no more mappings.
   *
   * @param ended runs once: when the mapping is closed, or at once if there is none
   */
  static Optional<Mapping> map(Libc libc, int fd, Mapping.Request request, Runnable ended) {
    Runnable uncount =
        () -> {
          OPEN.decrementAndGet();
          ended.run();
        };
    try {
      if (OPEN.incrementAndGet() <= MOST_MAPPINGS) {
        return Optional.of(mapInRange(libc, fd, request, uncount));
      }
    } catch (NativeCallException outOfAddressSpace) {
      // Callers copy instead, which needs none.
    }
    uncount.run();
    return Optional.empty();
  }

  private static Mapping mapInRange(Libc libc, int fd, Mapping.Request request, Runnable ended) {
    long fileOffset = RegionFileLayout.DATA_OFFSET + request.offset();
    long lead = fileOffset % GRANULE;
    long length = Math.max(1, lead + request.length());
    long rangeSize = Math.max(GRANULE, Long.highestOneBit(length - 1) << 1);
    long range = take(libc, rangeSize);
    libc.mapAt(range, length, fd, fileOffset - lead, request.shared());
    boolean reuseAtOnce = request.mode() == Mapping.Mode.PRIVATE;
    AtomicBoolean attached = new AtomicBoolean(true);
    Runnable detach =
        () -> {
          if (attached.getAndSet(false)) {
            libc.blankAt(range, rangeSize);
            ended.run();
            if (reuseAtOnce) {
              giveBack(range, rangeSize);
            }
          }
        };
    Mapping mapping = new Mapping(range + lead, request.length(), detach);
    if (!reuseAtOnce) {
      Garbage.whenCollected(
          mapping,
          () -> {
            detach.run();
            giveBack(range, rangeSize);
          });
    }
    return mapping;
  }

  private static synchronized long take(Libc libc, long size) {
    Deque<Long> blank = BLANK_RANGES.get(size);
    return blank == null || blank.isEmpty() ? libc.mapBlank(size) : blank.remove();
  }

  private static synchronized void giveBack(long range, long size) {
    BLANK_RANGES.computeIfAbsent(size, unused -> new ArrayDeque<>()).add(range);
  }
}

package io.weft.fabric.memory;

import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * Native memory that a task left open. Another thread may still be reading it, so only the garbage
 * collector can free it. That knows nothing of its size, so this asks for a collection when one is
 * worth its pause.
 */
public final class Leftovers {
  private static final long MOST_NEW_BYTES = 256L << 20;

  /** What a mapping counts for at least, since a process can have only so many. */
  private static final long LEAST_MAPPING_BYTES = MOST_NEW_BYTES / 2048;

  /** A page of 4 KiB takes 8 bytes of page table. */
  private static final int BYTES_PER_PAGE_TABLE_BYTE = 512;

  private static final Duration CLEANER_WAIT = Duration.ofMillis(20);

  /** Collections that nothing waits for take at most one part in so many of the time. */
  private static final int REST_PER_PAUSE = 20;

  /** Doubles each time, since a job may keep a survivor for good. */
  private static final Duration FIRST_RETRY = Duration.ofSeconds(2);

  private static final class Entry extends WeakReference<Object> {
    final long bytes;

    Entry(Object thing, long bytes) {
      super(thing, COLLECTED);
      this.bytes = bytes;
    }
  }

  private static final ReferenceQueue<Object> COLLECTED = new ReferenceQueue<>();
  private static final Set<Entry> FRESH = new HashSet<>();

  /** Still reachable at the last collection. */
  private static final Set<Entry> SURVIVORS = new HashSet<>();

  /** Otherwise the last one may have come just before a task let go of its survivors. */
  private static boolean lastWasUrgent;

  private static long freshBytes;
  private static long retryNanos;
  private static long retryAtNanos;
  private static long restedAtNanos = System.nanoTime();

  private Leftovers() {}

  /** What a mapping of shared pages costs this process. */
  public static long costOfMapping(long length) {
    return LEAST_MAPPING_BYTES + length / BYTES_PER_PAGE_TABLE_BYTE;
  }

  /** {@code bytes} are freed by a cleaner once {@code thing} has been collected. */
  public static synchronized void add(Object thing, long bytes) {
    forgetCollected();
    // First, as the caller can still reach this one.
    if (freshBytes >= MOST_NEW_BYTES) {
      collect();
    }
    FRESH.add(new Entry(thing, bytes));
    freshBytes += bytes;
  }

  /** For a process that has nothing else to do. */
  public static synchronized void collectAtLeisure() {
    forgetCollected();
    boolean retry = !SURVIVORS.isEmpty() && System.nanoTime() - retryAtNanos >= 0;
    if ((!FRESH.isEmpty() || retry) && isRested()) {
      collect();
    }
  }

  /** For when memory has run out. Returns whether any was freed. */
  public static synchronized boolean collectNow() {
    boolean found = forgetCollected();
    boolean retry = !SURVIVORS.isEmpty() && (!lastWasUrgent || isRested());
    if (!found && !retry && FRESH.isEmpty()) {
      return false;
    }
    boolean freed = collect(found);
    lastWasUrgent = true;
    return freed;
  }

  /** For a process that outlives its application, after which nothing else would ask. */
  public static synchronized void collectAtEnd() {
    forgetCollected();
    if (!FRESH.isEmpty() || !SURVIVORS.isEmpty()) {
      collect();
    }
  }

  private static void collect() {
    collect(/* found= */ false);
  }

  /** {@code found} says that an earlier collection's cleaners may still be running. */
  private static boolean collect(boolean found) {
    lastWasUrgent = false;
    CountDownLatch cleaned = new CountDownLatch(1);
    Garbage.whenCollected(new Object(), cleaned::countDown);
    long start = System.nanoTime();
    System.gc();
    long end = System.nanoTime();
    restedAtNanos = end + REST_PER_PAUSE * (end - start);
    retryNanos =
        FRESH.isEmpty() ? Math.min(2 * retryNanos, Long.MAX_VALUE / 4) : FIRST_RETRY.toNanos();
    retryAtNanos = end + retryNanos;
    SURVIVORS.addAll(FRESH);
    FRESH.clear();
    freshBytes = 0;
    boolean freed = SURVIVORS.removeIf(entry -> entry.refersTo(null)) || found;
    try {
      // Cleaners run in no order, so the others may come just after this one.
      if (freed && cleaned.await(1, TimeUnit.SECONDS)) {
        Thread.sleep(CLEANER_WAIT.toMillis());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    return freed;
  }

  private static boolean isRested() {
    return System.nanoTime() - restedAtNanos >= 0;
  }

  /** Returns whether a collection that this did not ask for has found any. */
  private static boolean forgetCollected() {
    int before = FRESH.size() + SURVIVORS.size();
    while (COLLECTED.poll() instanceof Entry entry) {
      SURVIVORS.remove(entry);
      if (FRESH.remove(entry)) {
        freshBytes -= entry.bytes;
      }
    }
    return FRESH.size() + SURVIVORS.size() < before;
  }
}

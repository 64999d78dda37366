package io.weft.spark.broadcast.store;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Rank;
import io.weft.spark.broadcast.store.DeskMessages.Reply;
import io.weft.spark.broadcast.store.DeskMessages.Request;
import io.weft.spark.broadcast.store.DeskMessages.Status;
import io.weft.spark.report.BroadcastCounters;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.util.ThreadUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The driver's record of where each broadcast's bytes are. They are always in the driver's heap, or
 * in {@link Pieces}, or both; every other copy may vanish at any time.
 */
public final class BroadcastMaster implements AutoCloseable {
  /** Guarded by the desk, except for the writing of pieces, which holds the entry's own lock. */
  private static final class Entry {
    final long id;
    volatile long length;
    final Map<String, ObjectId> copies = new HashMap<>();
    final Map<String, Rank> fetchers = new HashMap<>();
    volatile @Nullable ObjectId original;
    volatile boolean hasPieces;
    @Nullable CompletableFuture<Void> writingPieces;
    boolean probed;

    Entry(long id) {
      this.id = id;
    }
  }

  private static final Logger LOG = LoggerFactory.getLogger(BroadcastMaster.class);

  /** Copies then spread as a tree, and not all from the driver. */
  private static final int FETCHERS_PER_COPY = 4;

  private final SparkEnv env;
  private final BroadcastStore store;
  private final Directory directory;
  private final BroadcastCounters counters;
  private final Map<Long, Entry> entries = new ConcurrentHashMap<>();
  private final ExecutorService background =
      ThreadUtils.newDaemonCachedThreadPool("weft-broadcast", 4, 10);

  public BroadcastMaster(
      SparkEnv env, BroadcastStore store, Directory directory, BroadcastCounters counters) {
    this.env = env;
    this.store = store;
    this.directory = directory;
    this.counters = counters;
  }

  /** The caller closes it. */
  public Draft newDraft(long expectedLength, Reading reading) {
    return store.copies().newDraft(expectedLength, reading);
  }

  /** Takes the draft's memory. */
  public void add(long id, Draft draft) {
    Entry entry = new Entry(id);
    entry.length = draft.length();
    counters.addToHeap(id, draft.length());
    // Under the lock, so that an eviction finds the entry complete.
    synchronized (entry) {
      entries.put(id, entry);
      entry.original = store.copies().publish(draft, () -> forgetOriginal(entry));
    }
  }

  /** For a value that the heap has no room for. Returns its length. */
  public long addOnDisk(long id, Payload payload) throws IOException {
    Entry entry = new Entry(id);
    entry.hasPieces = true;
    long length;
    try {
      length = store.pieces().write(id, payload);
    } catch (IOException | RuntimeException | Error e) {
      env.blockManager().removeBroadcast(id, /* tellMaster= */ true);
      throw e;
    }
    entry.length = length;
    entries.put(id, entry);
    counters.addToDisk(id, length);
    return length;
  }

  /**
   * Frees every heap's copy, once no task uses it. Unless {@code forGood}, the value stays on disk.
   */
  public void remove(long id, boolean forGood, boolean blocking) {
    Entry entry = forGood ? entries.remove(id) : entries.get(id);
    if (entry == null) {
      return;
    }
    List<ObjectId> copies;
    synchronized (this) {
      copies = List.copyOf(entry.copies.values());
      entry.copies.clear();
    }
    Runnable freeOriginal =
        () -> {
          ObjectId original = entry.original;
          if (original != null) {
            if (!forGood) {
              forgetOriginal(entry);
            }
            store.leases().release(original);
          }
        };
    run(freeOriginal, blocking || forGood);
    copies.forEach(copy -> run(() -> store.leases().release(copy), blocking));
  }

  /** Never blocks. */
  public synchronized byte[] answer(byte[] message) {
    Request request = Request.fromBytes(message);
    Entry entry = entries.get(request.broadcast());
    if (entry == null) {
      return new Reply(Status.UNAVAILABLE, null, "it was destroyed").toBytes();
    }
    Reply reply =
        switch (request.kind()) {
          case LOCATE, LOCATE_ANYWHERE -> locate(entry, request);
          case FETCHED -> noteFetched(entry, request);
          case PROBED -> noteProbed(entry);
        };
    return reply.toBytes();
  }

  @Override
  public void close() {
    background.shutdownNow();
  }

  private Reply locate(Entry entry, Request request) {
    String memoryDomain = request.memoryDomain();
    ObjectId unreadable = request.object();
    if (unreadable != null && entry.copies.remove(memoryDomain, unreadable)) {
      run(() -> store.leases().release(unreadable), /* blocking= */ false);
    }
    ObjectId original = entry.original;
    ObjectId copy =
        original != null
                && memoryDomain.equals(store.memoryDomain())
                && !original.equals(unreadable)
            ? original
            : entry.copies.get(memoryDomain);
    if (copy != null) {
      return new Reply(Status.COPY, copy, "");
    }
    List<ObjectId> sources =
        request.kind() == DeskMessages.Kind.LOCATE_ANYWHERE && !memoryDomain.isEmpty()
            ? Stream.concat(Stream.ofNullable(original), entry.copies.values().stream()).toList()
            : List.of();
    if (sources.isEmpty() && !entry.hasPieces) {
      return startPieces(entry);
    }
    if (memoryDomain.isEmpty()) {
      return Reply.of(Status.PIECES);
    }
    Rank fetcher = entry.fetchers.get(memoryDomain);
    // A process reads a broadcast in one thread at a time, so its own claim is one that it dropped.
    if (fetcher != null
        && !fetcher.equals(request.rank())
        && !directory.find(List.of(fetcher)).isEmpty()) {
      return Reply.of(Status.WAIT_FOR_NEIGHBOUR);
    }
    entry.fetchers.remove(memoryDomain);
    if (!sources.isEmpty()
        && directory.find(entry.fetchers.values()).size() >= FETCHERS_PER_COPY * sources.size()) {
      return Reply.of(Status.WAIT_FOR_NEIGHBOUR);
    }
    entry.fetchers.put(memoryDomain, request.rank());
    return sources.isEmpty()
        ? Reply.of(Status.FETCH)
        : new Reply(
            Status.FETCH, sources.get(ThreadLocalRandom.current().nextInt(sources.size())), "");
  }

  private Reply startPieces(Entry entry) {
    CompletableFuture<Void> writing = entry.writingPieces;
    if (writing == null) {
      entry.writingPieces = CompletableFuture.runAsync(() -> writePieces(entry), background);
    } else if (writing.isCompletedExceptionally()) {
      // The task's retry tries again.
      entry.writingPieces = null;
      Throwable failure = writing.handle((done, cause) -> cause).join();
      return new Reply(
          Status.UNAVAILABLE, null, "the driver cannot write it to disk: " + failure.getMessage());
    }
    return Reply.of(Status.WAIT_FOR_PIECES);
  }

  private Reply noteFetched(Entry entry, Request request) {
    entry.fetchers.remove(request.memoryDomain(), request.rank());
    ObjectId copy = request.object();
    if (copy != null) {
      counters.addFetched(entry.id, request.path(), entry.length);
    }
    ObjectId replaced = copy == null ? null : entry.copies.put(request.memoryDomain(), copy);
    if (replaced != null) {
      run(() -> store.leases().release(replaced), /* blocking= */ false);
    }
    return Reply.of(Status.NOTED);
  }

  private Reply noteProbed(Entry entry) {
    if (!entry.probed) {
      entry.probed = true;
      counters.addJoinProbedInPlace(entry.id);
    }
    return Reply.of(Status.NOTED);
  }

  private void forgetOriginal(Entry entry) {
    writePieces(entry);
    entry.original = null;
  }

  private void writePieces(Entry entry) {
    synchronized (entry) {
      if (entry.hasPieces) {
        return;
      }
      try (Lease lease = store.leases().take(requireNonNull(entry.original))) {
        counters.addToDisk(
            entry.id, store.pieces().write(entry.id, LeaseInput.open(lease)::transferTo));
        entry.hasPieces = true;
      } catch (ObjectReleasedException destroyedMeanwhile) {
        // Nobody can ask for it any more.
      } catch (Exception e) {
        // Spark's Scala throws checked exceptions that it does not declare.
        throw new FabricException("cannot write broadcast " + entry.id + " to disk: " + e, e);
      } finally {
        if (!entries.containsKey(entry.id)) {
          env.blockManager().removeBroadcast(entry.id, /* tellMaster= */ true);
        }
      }
    }
  }

  private void run(Runnable work, boolean blocking) {
    if (blocking) {
      work.run();
    } else if (!background.isShutdown()) {
      background.execute(
          () -> {
            try {
              work.run();
            } catch (RuntimeException e) {
              LOG.warn("Weft cannot free a copy of a broadcast", e);
            }
          });
    }
  }
}

package io.weft.spark.broadcast.store;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.share.Draft;
import io.weft.fabric.share.SharedObjectDirectory;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.report.BroadcastCounters;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.SparkEnv;
import org.apache.spark.util.ThreadUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The driver's part in broadcasts. Each one's bytes are always in the driver's heap, or in {@link
 * Pieces}, or both; every other copy may vanish at any time.
 */
public final class BroadcastMaster implements AutoCloseable {
  /** Asked again until they are written. */
  record WritePieces(long id) implements DriverRpc.Request<PiecesReply> {}

  record PiecesReply(boolean written, @Nullable String failure) implements Serializable {}

  record Fetched(long id, String transport, long length) implements DriverRpc.Notice {}

  record IsCarried(long id) implements DriverRpc.Request<Boolean> {}

  record Unpacked(long id, long length) implements DriverRpc.Notice {}

  /** The broadcast is a join table that is being probed in place. */
  record Probed(long id) implements DriverRpc.Notice {}

  /** Its own lock is held while its pieces are written. */
  private static final class Entry {
    final long id;
    final AtomicBoolean probed = new AtomicBoolean();
    volatile @Nullable ObjectId original;
    volatile boolean hasPieces;

    /** Guarded by the master. */
    @Nullable CompletableFuture<Void> writingPieces;

    Entry(long id) {
      this.id = id;
    }
  }

  private static final Logger LOG = LoggerFactory.getLogger(BroadcastMaster.class);

  private final SparkEnv env;
  private final BroadcastStore store;
  private final SharedObjectDirectory directory;
  private final BroadcastCounters counters;
  private final Map<Long, Entry> entries = new ConcurrentHashMap<>();
  private final ExecutorService background =
      ThreadUtils.newDaemonCachedThreadPool("weft-broadcast", 4, 10);

  public BroadcastMaster(
      SparkEnv env,
      BroadcastStore store,
      SharedObjectDirectory directory,
      BroadcastCounters counters,
      DriverRpc.Handlers handlers) {
    this.env = env;
    this.store = store;
    this.directory = directory;
    this.counters = counters;
    handlers.register(WritePieces.class, request -> startPieces(request.id()));
    handlers.listen(
        Fetched.class, copy -> counters.addFetched(copy.id(), copy.transport(), copy.length()));
    handlers.register(IsCarried.class, request -> entries.containsKey(request.id()));
    handlers.listen(Unpacked.class, copy -> counters.addToHeap(copy.id(), copy.length()));
    handlers.listen(Probed.class, table -> noteProbed(table.id()));
  }

  /** The caller closes it. */
  public Draft newDraft(long expectedLength, Reading reading) {
    return store.newDraft(expectedLength, reading);
  }

  /** If not, every value is for {@link #addOnDisk}. */
  public boolean usesHeap() {
    return store.usesHeap;
  }

  /** Takes the draft's memory. */
  public void add(long id, Draft draft) {
    Entry entry = new Entry(id);

    counters.addToHeap(id, draft.length());
    // Under the lock, so that an eviction finds the entry complete.
    synchronized (entry) {
      entries.put(id, entry);
      entry.original = store.publish(draft, () -> forgetOriginal(entry));
      directory.setOrigin(BroadcastStore.key(id), store.objects.domain(), entry.original);
    }
  }

  /** For PySpark's, whose bytes Spark brings to each process, and of which hosts make copies. */
  public void addPickled(long id) {
    entries.put(id, new Entry(id));
  }

  /** For a value that the heap has no room for. Returns its length. */
  public long addOnDisk(long id, Payload payload) throws IOException {
    Entry entry = new Entry(id);
    entry.hasPieces = true;
    long length;
    try {
      length = store.pieces.write(id, payload);
    } catch (IOException | RuntimeException | Error e) {
      env.blockManager().removeBroadcast(id, /* tellMaster= */ true);
      throw e;
    }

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
    ObjectId original = entry.original;
    List<ObjectId> copies = store.objects.remove(BroadcastStore.key(id));
    if (original != null) {
      run(
          () -> {
            if (!forGood) {
              forgetOriginal(entry);
            }
            store.leases.release(original);
          },
          blocking || forGood);
    }
    copies.stream()
        .filter(copy -> !copy.equals(original))
        .forEach(copy -> run(() -> store.leases.release(copy), blocking));
  }

  @Override
  public void close() {
    background.shutdownNow();
  }

  private synchronized PiecesReply startPieces(long id) {
    Entry entry = entries.get(id);
    if (entry == null || entry.hasPieces) {
      return new PiecesReply(entry != null, entry == null ? "it was destroyed" : null);
    }
    CompletableFuture<Void> writing = entry.writingPieces;
    if (writing == null) {
      entry.writingPieces = CompletableFuture.runAsync(() -> writePieces(entry), background);
    } else if (writing.isCompletedExceptionally()) {
      // The task's retry tries again.
      entry.writingPieces = null;
      Throwable failure = writing.handle((done, cause) -> cause).join();
      return new PiecesReply(false, "the driver cannot write it to disk: " + failure.getMessage());
    }
    return new PiecesReply(false, null);
  }

  private void noteProbed(long id) {
    Entry entry = entries.get(id);
    if (entry != null && !entry.probed.getAndSet(true)) {
      counters.addJoinProbedInPlace(id);
    }
  }

  private void forgetOriginal(Entry entry) {
    writePieces(entry);
    entry.original = null;
    directory.setOrigin(BroadcastStore.key(entry.id), store.objects.domain(), null);
  }

  private void writePieces(Entry entry) {
    synchronized (entry) {
      if (entry.hasPieces) {
        return;
      }
      try (Lease lease = store.leases.take(requireNonNull(entry.original))) {
        counters.addToDisk(
            entry.id, store.pieces.write(entry.id, LeaseInput.open(lease)::transferTo));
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

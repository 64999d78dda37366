package io.weft.spark.share.table;

import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.conf.Settings;
import io.weft.spark.report.Fallback;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockId;
import org.apache.spark.util.TaskCompletionListener;

/**
 * The table batches in this process's heap. A cached block lists each partition's, and they are
 * released once Spark has removed that block. The block itself holds only bytes, so that Spark can
 * send it or move it to disk under any serializer.
 */
public final class TableBlockStore {
  /** The batches of one attempt to compute a partition. */
  public final class Holding {
    private final BlockId block;
    private final List<BatchId> ids = new ArrayList<>();
    private boolean released;

    private Holding(BlockId block) {
      this.block = block;
    }

    /** Copies the batch into the heap; empty if tables have no more room there. */
    public synchronized Optional<BatchId> add(VectorSchemaRoot root, long aboutBytes) {
      if (released) {
        // A thread that has outlived its task is still at work.
        return Optional.empty();
      }
      if (heldBytes.get() + aboutBytes <= mostBytes) {
        try {
          BatchId id = batches.shareCopy(root);
          ids.add(id);
          heldBytes.addAndGet(id.sizeInBytes());
          return Optional.of(id);
        } catch (OutOfMemoryException full) {
          // Told below.
        }
      }
      fallbacks.accept(
          new Fallback(
              "part of a shared table",
              "it is kept in Spark's cache and copied for each read, since a heap is full",
              "raise " + Settings.HEAP_SIZE.key()));
      return Optional.empty();
    }

    private synchronized boolean releaseIfUncached() {
      if (isCached.test(block)) {
        return false;
      }
      for (BatchId id : ids) {
        batches.release(id);
        heldBytes.addAndGet(-id.sizeInBytes());
      }
      ids.clear();
      released = true;
      return true;
    }
  }

  private final Batches batches;
  private final long mostBytes;
  private final Predicate<BlockId> isCached;
  private final Consumer<Fallback> fallbacks;
  private final Queue<Holding> ofEndedTasks = new ConcurrentLinkedQueue<>();
  private final AtomicLong heldBytes = new AtomicLong();

  public TableBlockStore(
      Fabric fabric, Batches batches, Predicate<BlockId> isCached, Consumer<Fallback> fallbacks) {
    this.batches = batches;
    // The rest stays for shuffles, and for what cannot be kept elsewhere.
    this.mostBytes = fabric.heap().limit() / 4 * 3;
    this.isCached = isCached;
    this.fallbacks = fallbacks;
    fabric.onUpkeep(this::releaseUncached);
    fabric.heap().addEvictor(Heap.Cost.GARBAGE, this::releaseUncached);
  }

  public Holding begin(BlockId block, TaskContext task) {
    releaseUncached();
    Holding holding = new Holding(block);
    task.addTaskCompletionListener(
        (TaskCompletionListener)
            ended -> {
              if (!holding.releaseIfUncached()) {
                ofEndedTasks.add(holding);
              }
            });
    return holding;
  }

  private boolean releaseUncached() {
    return ofEndedTasks.removeIf(Holding::releaseIfUncached);
  }
}

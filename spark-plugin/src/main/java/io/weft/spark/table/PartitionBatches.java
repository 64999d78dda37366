package io.weft.spark.table;

import io.weft.arrow.BatchUnavailableException;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.PeerLostException;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.RDDBlockId;
import org.jspecify.annotations.Nullable;

/**
 * Opens the batches that a partition's block lists. The block may be stale: its executor can die
 * after sending it, and decommissioning moves the block but not the heap.
 */
final class PartitionBatches<T> implements Iterator<T> {
  private final RDDBlockId block;
  private final Function<byte[], T> opener;
  private Iterator<byte[]> entries;

  /** Null once a batch has been handed out: a recomputed partition may be in another order. */
  private @Nullable Supplier<Iterator<byte[]>> recompute;

  private @Nullable T first;

  PartitionBatches(
      RDDBlockId block,
      Function<byte[], T> opener,
      Iterator<byte[]> entries,
      Supplier<Iterator<byte[]>> recompute) {
    this.block = block;
    this.opener = opener;
    this.entries = entries;
    this.recompute = recompute;
  }

  @Override
  public boolean hasNext() {
    Supplier<Iterator<byte[]>> again = recompute;
    if (again != null) {
      recompute = null;
      try {
        first = entries.hasNext() ? open() : null;
      } catch (BatchUnavailableException stale) {
        entries = again.get();
      }
    }
    return first != null || entries.hasNext();
  }

  @Override
  public T next() {
    if (!hasNext()) {
      throw new NoSuchElementException("no more batches");
    }
    T batch = first != null ? first : open();
    first = null;
    return batch;
  }

  private T open() {
    try {
      return opener.apply(entries.next());
    } catch (ObjectReleasedException | PeerLostException | RegionGoneException e) {
      // So that the next reader, such as this task's retry, recomputes it.
      SparkEnv.get().blockManager().master().removeBlock(block);
      throw new BatchUnavailableException(
          BatchUnavailableException.Reason.LOST,
          "partition %d of shared table %d was lost while it was being read: %s"
              .formatted(block.splitIndex(), block.rddId(), e.getMessage()),
          e);
    }
  }
}

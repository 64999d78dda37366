package io.weft.spark.share.table;

import io.weft.arrow.BatchUnavailableException;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.PeerLostException;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.function.Supplier;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.RDDBlockId;
import org.jspecify.annotations.Nullable;

/**
 * Opens the batches that a partition's block lists. The block may be stale: its executor can die
 * after sending it, and decommissioning moves the block but not the heap.
 */
final class PartitionBatches implements Iterator<VectorSchemaRoot> {
  private final RDDBlockId block;
  private final List<Integer> columns;
  private Iterator<byte[]> entries;

  /** Null once a batch has been handed out: a recomputed partition may be in another order. */
  private @Nullable Supplier<Iterator<byte[]>> recompute;

  private @Nullable VectorSchemaRoot first;

  PartitionBatches(
      RDDBlockId block,
      List<Integer> columns,
      Iterator<byte[]> entries,
      Supplier<Iterator<byte[]>> recompute) {
    this.block = block;
    this.columns = columns;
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
  public VectorSchemaRoot next() {
    if (!hasNext()) {
      throw new NoSuchElementException("no more batches");
    }
    VectorSchemaRoot batch = first != null ? first : open();
    first = null;
    return batch;
  }

  private VectorSchemaRoot open() {
    try {
      return BlockEntry.open(entries.next(), columns);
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

package io.weft.spark.share.table;

import static java.util.Objects.requireNonNull;

import io.weft.arrow.BatchUnavailableException;
import io.weft.fabric.FabricException;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.PeerLostException;
import io.weft.spark.shim.Iterators;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Iterator;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.Partition;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockResult;
import org.apache.spark.storage.RDDBlockId;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.Tuple2;
import scala.reflect.ClassTag$;

/**
 * Opens a slice's batches in turn from anywhere, outside the lineage of the caller's own job. They
 * are the very batches that were first computed, since readers divide rows by their positions.
 */
public final class TableCursor<T> {
  private static final Duration POLL = Duration.ofMillis(200);

  /** Time for the repair to find a free core, before this reader offers its own. */
  private static final int POLLS_PER_OFFER = 5;

  /** Of one batch. A stale block can be found again before Spark has removed it. */
  private static final int MOST_LOSSES = 10;

  private final TableSlice slice;
  private final TableClient driver;
  private final Optional<Long> reader;
  private final Function<byte[], T> opener;
  private int partition;
  private PartitionSummary summary;
  private @Nullable Iterator<byte[]> entries;
  private int batchesRead;
  private @Nullable RuntimeException failure;
  private final boolean surelyClosed;
  private scala.collection.@Nullable Iterator<Object> locked;

  /**
   * {@code opener} takes a {@link BlockEntry}. Only a cursor that is {@code surelyClosed} keeps a
   * block locked outside a task.
   */
  TableCursor(
      TableSlice slice,
      TableClient driver,
      Optional<Long> reader,
      Function<byte[], T> opener,
      boolean surelyClosed) {
    this.surelyClosed = surelyClosed;
    this.slice = slice;
    this.driver = driver;
    this.reader = reader;
    this.opener = opener;
    this.partition = slice.firstPartition();
    this.summary = driver.summary(slice.table(), partition);
  }

  /** Empty at the end. The caller closes the batch. */
  public Optional<T> next() {
    // Going on after a failure would skip the batch that failed.
    if (failure != null) {
      throw failure;
    }
    try {
      return advance();
    } catch (RuntimeException e) {
      failure = e;
      if (e instanceof BatchUnavailableException) {
        // A release looks like a loss until the driver has been asked.
        driver.summary(slice.table(), slice.firstPartition());
      }
      throw e;
    }
  }

  /** Unlocks the block that is being read, by reading to its end. */
  public void close() {
    while (locked != null && locked.hasNext()) {
      locked.next();
    }
    locked = null;
  }

  private Optional<T> advance() {
    while (slice.partitionCount() > 0 && batchesRead == summary.fingerprints().size()) {
      // Reading to its end unlocks a block.
      if (entries != null) {
        entries.forEachRemaining(unused -> {});
      }
      if (partition + 1 == slice.firstPartition() + slice.partitionCount()) {
        return Optional.empty();
      }
      summary = driver.summary(slice.table(), ++partition);
      entries = null;
      batchesRead = 0;
    }
    return slice.partitionCount() == 0 ? Optional.empty() : Optional.of(openNext());
  }

  private T openNext() {
    RDDBlockId block = new RDDBlockId(slice.table().rddId(), partition);
    if (entries == null) {
      entries = cached(block).orElseGet(() -> recover(block, /* isStale= */ false));
    }
    for (int losses = 1; ; losses++) {
      try {
        T batch = opener.apply(checked(block, entries, batchesRead));
        batchesRead++;
        return batch;
      } catch (ObjectReleasedException | PeerLostException | RegionGoneException e) {
        close();
        SparkEnv.get().blockManager().master().removeBlock(block);
        if (losses == MOST_LOSSES) {
          throw lost(block, "so is each copy that was recomputed: " + e.getMessage());
        }
      }
      entries = recover(block, /* isStale= */ true);
      for (int batch = 0; batch < batchesRead; batch++) {
        checked(block, entries, batch);
      }
    }
  }

  private byte[] checked(RDDBlockId block, Iterator<byte[]> from, int batch) {
    byte[] entry = from.hasNext() ? from.next() : null;
    if (entry == null || BlockEntry.fingerprint(entry) != summary.fingerprints().get(batch)) {
      throw lost(
          block,
          "recomputing it gave other rows or another order, so its query is not deterministic. Share it again.");
    }
    return entry;
  }

  private Optional<Iterator<byte[]>> cached(RDDBlockId block) {
    close();
    Option<BlockResult> found = SparkEnv.get().blockManager().get(block, BlocksRdd.ENTRIES);
    if (found.isEmpty()) {
      return Optional.empty();
    }
    scala.collection.Iterator<Object> data = found.get().data();
    // Spark ends a task's lock on the block; any other reader's lasts until it has read all of it.
    var unlocked = TaskContext.get() == null && !surelyClosed ? data.toList().iterator() : data;
    locked = surelyClosed ? data : null;
    return Optional.of(Iterators.map(Iterators.toJava(unlocked), byte[].class::cast));
  }

  private Iterator<byte[]> recover(RDDBlockId block, boolean isStale) {
    TaskContext task = TaskContext.get();
    for (int polls = 1; ; polls++) {
      TableMaster.Reply answer =
          driver.reportMissing(
              slice.table(),
              partition,
              polls % POLLS_PER_OFFER == 0 ? driver.waiter(reader) : Optional.empty());
      if (answer.status() == TableMaster.Status.COMPUTE) {
        return compute(ByteBuffer.wrap((byte[]) answer.detail()), requireNonNull(task), isStale);
      }
      if (answer.status() == TableMaster.Status.FAILED) {
        throw lost(block, "recomputing it failed: " + answer.detail());
      }
      pause(task);
      Optional<Iterator<byte[]>> found = cached(block);
      if (found.isPresent()) {
        return found.get();
      }
    }
  }

  @SuppressWarnings("unchecked")
  private Iterator<byte[]> compute(ByteBuffer lineage, TaskContext task, boolean isStale) {
    Tuple2<BlocksRdd, Partition> parts =
        (Tuple2<BlocksRdd, Partition>)
            SparkEnv.get()
                .closureSerializer()
                .newInstance()
                .deserialize(lineage, ClassTag$.MODULE$.AnyRef());
    // A stale block may not be gone yet, and Spark would hand it out again.

    return isStale
        ? parts._1().computeUncached(parts._2(), task)
        : Iterators.toJava(parts._1().iterator(parts._2(), task));
  }

  private static BatchUnavailableException lost(RDDBlockId block, String why) {
    return new BatchUnavailableException(
        BatchUnavailableException.Reason.LOST,
        "partition %d of shared table %d is lost, and %s"
            .formatted(block.splitIndex(), block.rddId(), why),
        null);
  }

  private static void pause(@Nullable TaskContext task) {
    if (task != null) {
      task.killTaskIfInterrupted();
    }
    try {
      Thread.sleep(POLL.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new FabricException("interrupted while waiting for a lost partition", e);
    }
  }
}

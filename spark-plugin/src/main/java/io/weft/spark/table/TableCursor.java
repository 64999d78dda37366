package io.weft.spark.table;

import static java.util.Objects.requireNonNull;

import io.weft.arrow.BatchUnavailableException;
import io.weft.fabric.FabricException;
import io.weft.spark.batches.Iterators;
import io.weft.spark.net.DriverLine;
import io.weft.spark.table.store.TableDesk;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collections;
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

/** Opens a slice's batches in turn from anywhere, outside the lineage of the caller's own job. */
public final class TableCursor<T> {
  private static final Duration LONGEST_STARVATION = Duration.ofSeconds(30);
  private static final Duration POLL = Duration.ofMillis(200);

  private final TableSlice slice;
  private final DriverLine driver;
  private final Function<byte[], T> opener;
  private Iterator<T> batches = Collections.emptyIterator();
  private int partitionsBegun;
  private @Nullable RuntimeException failure;
  private final boolean surelyClosed;
  private scala.collection.@Nullable Iterator<Object> locked;

  /**
   * {@code opener} takes a {@link BlockEntry}. Only a cursor that is {@code surelyClosed} keeps a
   * block locked outside a task.
   */
  TableCursor(
      TableSlice slice, DriverLine driver, Function<byte[], T> opener, boolean surelyClosed) {
    this.surelyClosed = surelyClosed;
    this.slice = slice;
    this.driver = driver;
    this.opener = opener;
    ask(slice.firstPartition(), /* missing= */ false);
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
        ask(slice.firstPartition(), /* missing= */ false);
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
    while (!batches.hasNext()) {
      if (partitionsBegun == slice.partitionCount()) {
        return Optional.empty();
      }
      RDDBlockId block =
          new RDDBlockId(slice.table().rddId(), slice.firstPartition() + partitionsBegun);
      batches = new PartitionBatches<>(block, opener, find(block), () -> recover(block));
      partitionsBegun++;
    }
    return Optional.of(batches.next());
  }

  private Iterator<byte[]> find(RDDBlockId block) {
    return cached(block).orElseGet(() -> recover(block));
  }

  private Optional<Iterator<byte[]>> cached(RDDBlockId block) {
    close();
    Option<BlockResult> found = SparkEnv.get().blockManager().get(block, BlocksRdd.ENTRIES);
    if (found.isEmpty()) {
      return Optional.empty();
    }
    scala.collection.Iterator<Object> entries = found.get().data();
    // Spark ends a task's lock on the block; any other reader's lasts until it has read all of it.
    var unlocked =
        TaskContext.get() == null && !surelyClosed ? entries.toList().iterator() : entries;
    locked = surelyClosed ? entries : null;
    return Optional.of(Iterators.map(Iterators.toJava(unlocked), byte[].class::cast));
  }

  private Iterator<byte[]> recover(RDDBlockId block) {
    TaskContext task = TaskContext.get();
    long lastProgress = System.nanoTime();
    while (true) {
      TableDesk.Answer answer = ask(block.splitIndex(), /* missing= */ true);
      if (answer.advice() == TableDesk.Advice.COMPUTE) {
        return compute(block, answer.detail(), requireNonNull(task));
      }
      if (answer.advice() == TableDesk.Advice.FAILED) {
        throw lost(
            block, "recomputing it failed: " + StandardCharsets.UTF_8.decode(answer.detail()));
      }
      if (answer.advice() == TableDesk.Advice.WAIT) {
        lastProgress = System.nanoTime();
      } else if (System.nanoTime() - lastProgress > LONGEST_STARVATION.toNanos()) {
        throw lost(
            block,
            "the job that recomputes it has no free core. Run this job again, or read the table with toDataFrame() or batches().");
      }
      pause(task);
      Optional<Iterator<byte[]>> entries = cached(block);
      if (entries.isPresent()) {
        return entries.get();
      }
    }
  }

  @SuppressWarnings("unchecked")
  private Iterator<byte[]> compute(RDDBlockId block, ByteBuffer lineage, TaskContext task) {
    Tuple2<BlocksRdd, Partition> parts =
        (Tuple2<BlocksRdd, Partition>)
            SparkEnv.get()
                .closureSerializer()
                .newInstance()
                .deserialize(lineage, ClassTag$.MODULE$.AnyRef());
    // A stale block may not be gone yet, and Spark would hand it out again.
    boolean isStale = block.splitIndex() < slice.firstPartition() + partitionsBegun;
    return isStale
        ? parts._1().computeUncached(parts._2(), task)
        : Iterators.toJava(parts._1().iterator(parts._2(), task));
  }

  private TableDesk.Answer ask(int partition, boolean missing) {
    TableDesk.Answer answer =
        TableDesk.ask(driver, slice.table(), partition, missing, TaskContext.get() != null);
    if (answer.advice() == TableDesk.Advice.RELEASED) {
      throw slice.table().released();
    }
    return answer;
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

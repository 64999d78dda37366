package io.weft.spark.shuffle.write;

import io.weft.spark.report.ShuffleCounters;
import io.weft.spark.shim.RowChecksums;
import io.weft.spark.shuffle.format.ArrowRecords;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.StockSize;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import io.weft.spark.shuffle.store.MapOutputWriter;
import io.weft.spark.shuffle.store.Spill;
import io.weft.spark.shuffle.store.WriterMemory;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/** Writes one map task's output into this process's store. */
public final class WeftShuffleWriter<K, V> extends ShuffleWriter<K, V> {
  /** Needs no asking: less than stock Spark's buffers take for 200 files. */
  private static final long FREE_FOR_BUFFERS = 16 << 20;

  private final WeftShuffleHandle<K, V, ?> handle;
  private final long mapId;
  private final Supplier<MapOutputWriter> outputs;
  private final TaskContext context;
  private final ShuffleWriteMetricsReporter metrics;
  private long[] fileLengths = new long[0];
  private @Nullable MapStatus status;

  public WeftShuffleWriter(
      WeftShuffleHandle<K, V, ?> handle,
      long mapId,
      Supplier<MapOutputWriter> outputs,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    this.handle = handle;
    this.mapId = mapId;
    this.outputs = outputs;
    this.context = context;
    this.metrics = metrics;
  }

  /** Leaves nothing behind if it throws, since Spark calls no {@code stop} after an error. */
  @Override
  public void write(Iterator<Product2<K, V>> records) {
    SparkEnv env = SparkEnv.get();
    int partitions = handle.dependency().partitioner().numPartitions();
    RowChecksums checksums = RowChecksums.of(handle.dependency());
    WriterMemory memory = buffersMemory(partitions);
    MapOutputWriter output = outputs.get();
    try {
      boolean isMeantForFile = output.isInFile();
      PartitionBuffers buffers = new PartitionBuffers(output, partitions, memory);
      long count = new RecordEncoder<>(handle, buffers, checksums, context).encode(records);
      long[] lengths = buffers.finish();
      long start = System.nanoTime();
      MapOutputWriter.Committed committed =
          output.commit(
              new SizeEstimator(
                  () -> new StockSize(env.conf(), handle.dependency().serializer()), lengths));
      fileLengths = committed.fileLengths();
      status = checksums.mapStatus(env.blockManager().shuffleServerId(), committed.sizes(), mapId);
      count(committed.isInHeap(), isMeantForFile, Arrays.stream(lengths).sum(), output.evicted());
      // AQE takes this for the stage's row count, and removes a stage that has none.
      metrics.incRecordsWritten(count);
      metrics.incBytesWritten(Arrays.stream(committed.isInHeap() ? lengths : fileLengths).sum());
      metrics.incWriteTime(buffers.storeNanos() + System.nanoTime() - start);
      context.taskMetrics().incDiskBytesSpilled(output.spilledBytes());
    } finally {
      memory.releaseAll();
      output.discard();
    }
  }

  /** Where stock Spark has a buffered stream for each partition, it asks for no memory either. */
  private WriterMemory buffersMemory(int partitions) {
    long streams = handle.isBypassedOnStock() ? partitions * (Frame.MAX_LENGTH * 5L / 4) : 0;
    return new WriterMemory(
        context.taskMemoryManager(), Math.max(FREE_FOR_BUFFERS, streams), bytes -> true);
  }

  private void count(boolean isInHeap, boolean isMeantForFile, long bytes, List<Spill> evicted) {
    ShuffleCounters counters = handle.counters();
    if (isInHeap) {
      counters.addToHeap(handle.shuffleId(), bytes);
    } else if (isMeantForFile) {
      counters.addToDisk(handle.shuffleId(), bytes);
    } else {
      counters.addSpilled(handle.shuffleId(), bytes);
    }
    if (handle.dependency().serializer() instanceof ArrowRecords) {
      counters.addArrow(handle.shuffleId(), bytes);
    }
    evicted.forEach(spill -> counters.addSpilled(spill.shuffleId(), spill.bytes()));
  }

  @Override
  public Option<MapStatus> stop(boolean success) {
    return success ? Option.apply(status) : Option.empty();
  }

  /** Spark cuts the data file by these when it pushes blocks. */
  @Override
  public long[] getPartitionLengths() {
    return fileLengths;
  }
}

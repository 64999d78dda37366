package io.weft.spark.shuffle.write;

import io.weft.spark.report.ShuffleCounters;
import io.weft.spark.shim.RowChecksums;
import io.weft.spark.shuffle.format.ArrowRecords;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import io.weft.spark.shuffle.store.MapOutputCommitter;
import io.weft.spark.shuffle.store.MapOutputWriter;
import io.weft.spark.shuffle.store.StoredOutput;
import java.io.IOException;
import java.util.Arrays;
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
  private final WeftShuffleHandle<K, V, ?> handle;
  private final long mapId;
  private final Supplier<MapOutputWriter> outputs;
  private final MapOutputCommitter committer;
  private final SizeEstimator estimator;
  private final TaskContext context;
  private final ShuffleWriteMetricsReporter metrics;
  private long[] sizes = new long[0];
  private @Nullable MapStatus status;

  public WeftShuffleWriter(
      WeftShuffleHandle<K, V, ?> handle,
      long mapId,
      Supplier<MapOutputWriter> outputs,
      MapOutputCommitter committer,
      SizeEstimator estimator,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    this.handle = handle;
    this.mapId = mapId;
    this.outputs = outputs;
    this.committer = committer;
    this.estimator = estimator;
    this.context = context;
    this.metrics = metrics;
  }

  /** Leaves nothing behind if it throws, since Spark calls no {@code stop} after an error. */
  @Override
  public void write(Iterator<Product2<K, V>> records) throws IOException {
    int partitions = handle.dependency().partitioner().numPartitions();
    RowChecksums checksums = RowChecksums.of(handle.dependency());
    BufferMemory memory = new BufferMemory(context.taskMemoryManager());
    MapOutputWriter builder = outputs.get();
    try {
      PartitionBuffers buffers = new PartitionBuffers(builder, partitions, memory);
      long count = new RecordEncoder<>(handle, buffers, checksums, context).encode(records);
      long[] lengths = buffers.finish();
      long start = System.nanoTime();
      StoredOutput output = builder.finish();
      publish(output, lengths);
      status = checksums.mapStatus(SparkEnv.get().blockManager().shuffleServerId(), sizes, mapId);

      long bytes = Arrays.stream(lengths).sum();
      count(output, bytes, builder);
      // AQE takes this for the stage's row count, and removes a stage that has none.
      metrics.incRecordsWritten(count);
      metrics.incBytesWritten(bytes);
      metrics.incWriteTime(buffers.storeNanos() + System.nanoTime() - start);
    } finally {
      memory.releaseAll();
      builder.discard();
    }
  }

  private void count(StoredOutput output, long bytes, MapOutputWriter builder) {
    ShuffleCounters counters = handle.counters();
    if (output instanceof StoredOutput.InHeap) {
      counters.addToHeap(handle.shuffleId(), bytes);
    } else if (builder.isBegunOnDisk()) {
      counters.addToDisk(handle.shuffleId(), bytes);
    } else {
      counters.addSpilled(handle.shuffleId(), bytes);
    }
    if (handle.dependency().serializer() instanceof ArrowRecords) {
      counters.addArrow(handle.shuffleId(), bytes);
    }
    builder.evicted().forEach(spill -> counters.addSpilled(spill.shuffleId(), spill.bytes()));
  }

  private void publish(StoredOutput output, long[] lengths) throws IOException {
    try {
      sizes = estimator.estimate(output, lengths);
      committer.keep(handle.shuffleId(), mapId, output);
    } catch (IOException | RuntimeException | Error e) {
      output.free();
      throw e;
    }
  }

  @Override
  public Option<MapStatus> stop(boolean success) {
    return success ? Option.apply(status) : Option.empty();
  }

  @Override
  public long[] getPartitionLengths() {
    return sizes;
  }
}

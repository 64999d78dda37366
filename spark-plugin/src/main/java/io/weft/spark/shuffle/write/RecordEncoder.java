package io.weft.spark.shuffle.write;

import io.weft.spark.shim.RowChecksums;
import io.weft.spark.shuffle.format.RecordStreams;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import org.apache.spark.Aggregator;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.util.collection.ExternalAppendOnlyMap;
import org.apache.spark.util.collection.ExternalSorter;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/** Turns a map task's records into each partition's bytes, in the shuffle's encoding. */
final class RecordEncoder<K, V, C> {
  private static final ClassTag<Object> ANY = scala.reflect.ClassTag$.MODULE$.Any();

  private final WeftShuffleHandle<K, V, C> handle;
  private final ShuffleDependency<K, V, C> dependency;
  private final Partitioner partitioner;
  private final PartitionBuffers buffers;
  private final RecordStreams streams;
  private final RowChecksums checksums;
  private final TaskContext context;

  RecordEncoder(
      WeftShuffleHandle<K, V, C> handle,
      PartitionBuffers buffers,
      RowChecksums checksums,
      TaskContext context) {
    this.handle = handle;
    this.dependency = handle.dependency();
    this.partitioner = dependency.partitioner();
    this.buffers = buffers;
    this.streams = new RecordStreams(handle);
    this.checksums = checksums;
    this.context = context;
  }

  /** Returns how many records were written, which combining may have made fewer. */
  long encode(Iterator<Product2<K, V>> input) {
    if (!dependency.mapSideCombine()) {
      return encodeAsPlanned(input);
    }
    var records = input.buffered();
    Object firstKey = records.hasNext() ? records.head()._1() : null;
    // Spark's sorter takes the two zeros for one key, and its map does not.
    return firstKey == null || firstKey instanceof Double || firstKey instanceof Float
        ? encodeSorted(records)
        : encodeAsPlanned(records);
  }

  private long encodeAsPlanned(Iterator<Product2<K, V>> records) {
    return switch (handle.encoding()) {
      case ROWS, COLUMNS -> SqlRowWriter.write(records, dependency, buffers, checksums);
      case SHARED_STREAM -> encodeInSharedStream(combined(records));
      case STREAM_PER_PARTITION -> encodeInStreamPerPartition(combined(records));
      case SORTED -> encodeSorted(records);
    };
  }

  /**
   * By Spark's map, which spills. Its sorter would also pair each key with its partition, and sort.
   */
  private Iterator<? extends Product2<K, ?>> combined(Iterator<Product2<K, V>> records) {
    if (!dependency.mapSideCombine()) {
      return records;
    }
    Aggregator<K, V, C> aggregator = dependency.aggregator().get();
    ExternalAppendOnlyMap<K, V, C> map =
        new ExternalAppendOnlyMap<>(
            aggregator.createCombiner(),
            aggregator.mergeValue(),
            aggregator.mergeCombiners(),
            dependency.serializer(),
            SparkEnv.get().blockManager());
    map.insertAll(records);
    context.taskMetrics().incMemoryBytesSpilled(map.memoryBytesSpilled());
    context.taskMetrics().incDiskBytesSpilled(map.diskBytesSpilled());
    context.taskMetrics().incPeakExecutionMemory(map.peakMemoryUsedBytes());
    return map.iterator();
  }

  private long encodeInSharedStream(Iterator<? extends Product2<K, ?>> records) {
    long count = 0;
    PartitionStream sink = new PartitionStream(buffers);
    SerializationStream stream = streams.writing(sink);
    try {
      while (records.hasNext()) {
        Product2<K, ?> record = records.next();
        sink.directTo(route(record._1(), record._2()));
        write(record, stream);
        stream.flush();
        count++;
      }
    } finally {
      sink.detach();
      stream.close();
    }
    return count;
  }

  private long encodeInStreamPerPartition(Iterator<? extends Product2<K, ?>> records) {
    long count = 0;
    @Nullable SerializationStream[] open = new SerializationStream[partitioner.numPartitions()];
    while (records.hasNext()) {
      Product2<K, ?> record = records.next();
      int partition = route(record._1(), record._2());
      SerializationStream stream = open[partition];
      if (stream == null) {
        stream = streams.writing(new PartitionStream(buffers).directTo(partition));
        open[partition] = stream;
      }
      write(record, stream);
      count++;
    }
    for (SerializationStream stream : open) {
      if (stream != null) {
        stream.close();
      }
    }
    return count;
  }

  private long encodeSorted(Iterator<Product2<K, V>> records) {
    boolean combine = dependency.mapSideCombine();
    ExternalSorter<K, V, C> sorter =
        checksums.sorter(
            context,
            combine ? dependency.aggregator() : Option.empty(),
            Option.apply(partitioner),
            combine ? dependency.keyOrdering() : Option.empty(),
            dependency.serializer());
    try {
      sorter.insertAll(records);
      long count = 0;

      for (var partitions = sorter.partitionedIterator(); partitions.hasNext(); ) {
        var partition = partitions.next();
        count += encodePartition((Integer) partition._1(), partition._2());
      }
      context.taskMetrics().incMemoryBytesSpilled(sorter.memoryBytesSpilled());
      context.taskMetrics().incDiskBytesSpilled(sorter.diskBytesSpilled());
      context.taskMetrics().incPeakExecutionMemory(sorter.peakMemoryUsedBytes());
      return count;
    } finally {
      sorter.stop();
    }
  }

  private long encodePartition(int partition, Iterator<Product2<K, C>> records) {
    // A stream's header alone would make an empty block look used.
    if (!records.hasNext()) {
      return 0;
    }
    long count = 0;
    SerializationStream stream = streams.writing(new PartitionStream(buffers).directTo(partition));
    while (records.hasNext()) {
      write(records.next(), stream);
      count++;
    }
    stream.close();
    buffers.release(partition);
    return count;
  }

  private int route(Object key, Object value) {
    int partition = partitioner.getPartition(key);
    checksums.update(partition, key, value);
    return partition;
  }

  private static void write(Product2<?, ?> record, SerializationStream stream) {
    stream.writeKey(record._1(), ANY);
    stream.writeValue(record._2(), ANY);
  }
}

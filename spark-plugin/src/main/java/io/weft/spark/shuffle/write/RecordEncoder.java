package io.weft.spark.shuffle.write;

import io.weft.spark.shim.RowChecksums;
import io.weft.spark.shuffle.format.RecordStreams;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import java.util.function.ToLongFunction;
import org.apache.spark.Aggregator;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializationStream;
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
  long encode(Iterator<Product2<K, V>> records) {
    return switch (handle.encoding()) {
      case ROWS, COLUMNS -> SqlRowWriter.write(records, dependency, buffers, checksums);
      case SHARED_STREAM -> combineAnd(records, this::encodeInSharedStream);
      case STREAM_PER_PARTITION -> combineAnd(records, this::encodeInStreamPerPartition);
      case SORTED ->
          encodeSorted(
              records, dependency.mapSideCombine() ? dependency.aggregator() : Option.empty());
    };
  }

  private long combineAnd(
      Iterator<Product2<K, V>> records,
      ToLongFunction<Iterator<? extends Product2<K, ?>>> encoder) {
    if (!dependency.mapSideCombine()) {
      return encoder.applyAsLong(records);
    }
    MapSideCombine<K, V, C> combine =
        new MapSideCombine<>(dependency, records, context.taskMetrics());
    return combine.isComplete()
        ? encoder.applyAsLong(combine.combined())
        : encodeSorted(combine.forSorter(), Option.apply(combine.sortersAggregator()));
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

  private <T> long encodeSorted(
      Iterator<Product2<K, T>> records, Option<Aggregator<K, T, C>> aggregator) {
    ExternalSorter<K, T, C> sorter =
        checksums.sorter(
            context,
            aggregator,
            Option.apply(partitioner),
            aggregator.isDefined() ? dependency.keyOrdering() : Option.empty(),
            dependency.serializer());
    try {
      sorter.insertAll(records);
      buffers.expectPartitionOrder();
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

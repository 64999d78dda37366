package io.weft.spark.shuffle.read;

import io.weft.spark.shim.RowChecksums;
import io.weft.spark.shuffle.format.ColumnsSerializer;
import io.weft.spark.shuffle.format.RecordStreams;
import io.weft.spark.shuffle.format.RowFormat;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/** Reads one reduce task's input, and aggregates and sorts it with Spark's own spilling. */
public final class WeftShuffleReader<K, C> implements ShuffleReader<K, C> {
  private final WeftShuffleHandle<K, ?, C> handle;
  private final ReadRequest request;
  private final MapOutputClient client;
  private final TaskContext context;
  private final ShuffleReadMetricsReporter reporter;

  public WeftShuffleReader(
      WeftShuffleHandle<K, ?, C> handle,
      ReadRequest request,
      MapOutputClient client,
      TaskContext context,
      ShuffleReadMetricsReporter reporter) {
    this.handle = handle;
    this.request = request;
    this.client = client;
    this.context = context;
    this.reporter = reporter;
  }

  @Override
  public Iterator<Product2<K, C>> read() {
    ShuffleDependency<K, ?, C> dependency = handle.dependency();
    if (dependency.aggregator().isEmpty() && dependency.keyOrdering().isEmpty()) {
      return cast(records());
    }
    return new InterruptibleIterator<>(context, sort(aggregate(records(), dependency), dependency));
  }

  private Iterator<Product2<Object, Object>> records() {
    ReadMetrics metrics = new ReadMetrics(reporter, handle, context);
    context.addTaskCompletionListener(metrics);
    boolean columns = handle.encoding() == WeftShuffleHandle.Encoding.COLUMNS;
    FrameSource frames =
        new FrameFetcher(
            client, handle, BlockRequest.byOwner(handle, request, context), context, metrics);
    Serializer serializer = handle.dependency().serializer();
    if (columns) {
      return new BatchIterator(frames, ((ColumnsSerializer) serializer).schema(), context, metrics);
    }
    if (handle.encoding() == WeftShuffleHandle.Encoding.ROWS) {
      return new RowIterator(frames, RowFormat.fieldCount(serializer), context, metrics);
    }
    FrameInputStream streams = new FrameInputStream(frames, !handle.blocksConcatenate());
    return new RecordIterator(streams, new RecordStreams(handle), context, metrics);
  }

  private <V> Iterator<Product2<K, C>> aggregate(
      Iterator<?> records, ShuffleDependency<K, V, C> dependency) {
    if (dependency.aggregator().isEmpty()) {
      return cast(records);
    }
    Aggregator<K, V, C> aggregator = dependency.aggregator().get();
    return dependency.mapSideCombine()
        ? cast(aggregator.combineCombinersByKey(WeftShuffleReader.<K, C>cast(records), context))
        : cast(aggregator.combineValuesByKey(WeftShuffleReader.<K, V>cast(records), context));
  }

  private Iterator<Product2<K, C>> sort(
      Iterator<Product2<K, C>> records, ShuffleDependency<K, ?, C> dependency) {
    if (dependency.keyOrdering().isEmpty()) {
      return records;
    }
    ExternalSorter<K, C, C> sorter =
        RowChecksums.NONE.sorter(
            context,
            Option.empty(),
            Option.empty(),
            dependency.keyOrdering(),
            dependency.serializer());
    return sorter.insertAllAndUpdateMetrics(records);
  }

  @SuppressWarnings("unchecked")
  private static <A, B> Iterator<Product2<A, B>> cast(Iterator<?> records) {
    return (Iterator<Product2<A, B>>) records;
  }
}

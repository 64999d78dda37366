package io.weft.spark.shuffle.read;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shuffle.format.RecordStreams;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.jspecify.annotations.Nullable;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Records that go through the shuffle's serializer. */
final class RecordIterator extends AbstractIterator<Product2<Object, Object>> {
  private final FrameInputStream streams;
  private final RecordStreams serializer;
  private final TaskContext context;
  private final ReadMetrics metrics;
  private @Nullable Iterator<Tuple2<Object, Object>> records;

  RecordIterator(
      FrameInputStream streams,
      RecordStreams serializer,
      TaskContext context,
      ReadMetrics metrics) {
    this.streams = streams;
    this.serializer = serializer;
    this.context = context;
    this.metrics = metrics;
  }

  @Override
  public boolean hasNext() {
    context.killTaskIfInterrupted();
    while (records == null || !records.hasNext()) {
      if (!streams.nextStream()) {
        return false;
      }
      records = serializer.reading(streams).asKeyValueIterator();
    }
    return true;
  }

  @Override
  public Product2<Object, Object> next() {
    if (!hasNext()) {
      throw new NoSuchElementException("no more records");
    }
    metrics.addRecord();
    return requireNonNull(records).next();
  }
}

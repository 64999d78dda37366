package io.weft.spark.shuffle.write;

import org.apache.spark.Aggregator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.util.collection.ExternalAppendOnlyMap;
import org.jspecify.annotations.Nullable;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.BufferedIterator;
import scala.collection.Iterator;

/**
 * Combines a map task's records by Spark's spilling map, which saves what Spark's sorter does on
 * top: pairing each key with its partition, and sorting.
 *
 * <p>The sorter compares keys by Scala's {@code ==}, for which 1 is 1L and 0.0 is -0.0; the map by
 * {@code equals}. So the map stops at the first key for which the two could differ.
 */
final class MapSideCombine<K, V, C> {
  /** Tells the sorter's aggregator that the map has already combined this value. */
  private record Combined<C>(C value) {}

  private final Aggregator<K, V, C> aggregator;
  private final BufferedIterator<Product2<K, V>> records;
  private final Iterator<Tuple2<K, C>> combined;
  private @Nullable Class<?> numberClass;

  MapSideCombine(
      ShuffleDependency<K, V, C> dependency, Iterator<Product2<K, V>> input, TaskMetrics metrics) {
    this.aggregator = dependency.aggregator().get();
    this.records = input.buffered();
    ExternalAppendOnlyMap<K, V, C> map =
        new ExternalAppendOnlyMap<>(
            aggregator.createCombiner(),
            aggregator.mergeValue(),
            aggregator.mergeCombiners(),
            dependency.serializer(),
            SparkEnv.get().blockManager());
    map.insertAll(
        new AbstractIterator<Product2<K, V>>() {
          @Override
          public boolean hasNext() {
            return records.hasNext() && suitsMap(records.head()._1());
          }

          @Override
          public Product2<K, V> next() {
            return records.next();
          }
        });
    metrics.incMemoryBytesSpilled(map.memoryBytesSpilled());
    metrics.incDiskBytesSpilled(map.diskBytesSpilled());
    metrics.incPeakExecutionMemory(map.peakMemoryUsedBytes());
    this.combined = map.iterator();
  }

  /** Whether {@link #combined} is all; if not, the sorter must take over. */
  boolean isComplete() {
    return !records.hasNext();
  }

  Iterator<Tuple2<K, C>> combined() {
    return combined;
  }

  /** What the map has combined, and then the records that are left. */
  Iterator<Product2<K, Object>> forSorter() {
    return new AbstractIterator<>() {
      @Override
      public boolean hasNext() {
        return combined.hasNext() || records.hasNext();
      }

      @Override
      public Product2<K, Object> next() {
        boolean isCombined = combined.hasNext();
        Product2<K, ?> pair = isCombined ? combined.next() : records.next();
        return new Tuple2<>(pair._1(), isCombined ? new Combined<>(pair._2()) : pair._2());
      }
    };
  }

  @SuppressWarnings("unchecked")
  Aggregator<K, Object, C> sortersAggregator() {
    return new Aggregator<>(
        value ->
            value instanceof Combined<?> done
                ? (C) done.value()
                : aggregator.createCombiner().apply((V) value),
        (sum, value) ->
            value instanceof Combined<?> done
                ? aggregator.mergeCombiners().apply(sum, (C) done.value())
                : aggregator.mergeValue().apply(sum, (V) value),
        aggregator.mergeCombiners());
  }

  private boolean suitsMap(@Nullable Object key) {
    if (!(key instanceof Number || key instanceof Character) || key.getClass() == numberClass) {
      return true;
    }
    if (numberClass != null || key instanceof Double || key instanceof Float) {
      return false;
    }
    numberClass = key.getClass();
    return true;
  }
}

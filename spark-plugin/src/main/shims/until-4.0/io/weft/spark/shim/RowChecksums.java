package io.weft.spark.shim;

import org.apache.spark.Aggregator;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.math.Ordering;

/** Before 4.1, Spark keeps no checksums over records. */
public final class RowChecksums {
  public static final RowChecksums NONE = new RowChecksums();

  private RowChecksums() {}

  public static RowChecksums of(ShuffleDependency<?, ?, ?> dependency) {
    return NONE;
  }

  public void update(int partition, Object key, Object value) {}

  public void updateRow(int partition, UnsafeRow row) {}

  public boolean isWanted() {
    return false;
  }

  public MapStatus mapStatus(BlockManagerId location, long[] sizes, long mapId) {
    return MapStatus$.MODULE$.apply(location, sizes, mapId);
  }

  public <K, V, C> ExternalSorter<K, V, C> sorter(
      TaskContext context,
      Option<Aggregator<K, V, C>> aggregator,
      Option<Partitioner> partitioner,
      Option<Ordering<K>> ordering,
      Serializer serializer) {
    return new ExternalSorter<>(context, aggregator, partitioner, ordering, serializer);
  }
}

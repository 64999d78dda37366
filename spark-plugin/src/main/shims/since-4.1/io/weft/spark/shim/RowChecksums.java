package io.weft.spark.shim;

import org.apache.spark.Aggregator;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.checksum.RowBasedChecksum;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.math.Ordering;

/** Spark's checksums over a map task's records, by which it notices that a retry differed. */
public final class RowChecksums {
  public static final RowChecksums NONE = new RowChecksums(new RowBasedChecksum[0]);

  private final RowBasedChecksum[] perPartition;

  private RowChecksums(RowBasedChecksum[] perPartition) {
    this.perPartition = perPartition;
  }

  public static RowChecksums of(ShuffleDependency<?, ?, ?> dependency) {
    return new RowChecksums(dependency.rowBasedChecksums());
  }

  public void update(int partition, Object key, Object value) {
    if (perPartition.length > 0) {
      perPartition[partition].update(key, value);
    }
  }

  /** SQL's checksum takes no notice of the key, which saves boxing it. */
  public void updateRow(int partition, UnsafeRow row) {
    update(partition, row, row);
  }

  public boolean isWanted() {
    return perPartition.length > 0;
  }

  public MapStatus mapStatus(BlockManagerId location, long[] sizes, long mapId) {
    return MapStatus$.MODULE$.apply(
        location, sizes, mapId, RowBasedChecksum.getAggregatedChecksumValue(perPartition));
  }

  public <K, V, C> ExternalSorter<K, V, C> sorter(
      TaskContext context,
      Option<Aggregator<K, V, C>> aggregator,
      Option<Partitioner> partitioner,
      Option<Ordering<K>> ordering,
      Serializer serializer) {
    return new ExternalSorter<>(
        context, aggregator, partitioner, ordering, serializer, perPartition);
  }
}

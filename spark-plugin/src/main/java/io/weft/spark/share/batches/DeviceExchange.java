package io.weft.spark.share.batches;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.format.BatchLayout;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import java.io.InputStream;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;

/** The all-to-all exchange of device batches, as a shuffle of their handles. */
public final class DeviceExchange {
  /** A batch on the host: its buffers follow each other, padded as in {@link BatchStreams}. */
  public record Unloaded(BatchLayout layout, InputStream buffers) {}

  private DeviceExchange() {}

  public static <K> RDD<DeviceBatch> of(RDD<Tuple2<K, DeviceBatch>> batches, int partitions) {
    return BatchExchange.valuesOneAtATime(
        shuffle(batches, partitions, /* forPython= */ false, DeviceBatch.class),
        DeviceBatch.class,
        DeviceBatch::close);
  }

  /**
   * Each value is {@link Unloaded}, or the id that {@link ExchangedBatches#keep} gave. It arrives
   * as a use of device columns, or as a root where there is no GPU. The reader closes either.
   */
  public static RDD<Tuple2<Integer, Object>> forPython(
      RDD<Tuple2<Integer, Object>> batches, int partitions) {
    return shuffle(batches, partitions, /* forPython= */ true, Object.class);
  }

  private static <K, V> RDD<Tuple2<K, V>> shuffle(
      RDD<Tuple2<K, V>> batches, int partitions, boolean forPython, Class<V> type) {
    DeviceBatchSerializer serializer = new DeviceBatchSerializer(forPython);
    RDD<Tuple2<K, V>> shuffled = BatchExchange.shuffle(batches, partitions, serializer, type);
    ShuffleDependency<?, ?, ?> dependency =
        (ShuffleDependency<?, ?, ?>) shuffled.dependencies().head();
    // Spark's own files may outlive the executor whose device a handle names.
    if (dependency.shuffleHandle() instanceof WeftShuffleHandle<?, ?, ?>) {
      serializer.sendHandles(dependency.shuffleId());
    }
    return shuffled;
  }
}

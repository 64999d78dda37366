package io.weft.spark.batches;

import io.weft.arrow.DeviceBatch;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;

/** The all-to-all exchange of device batches, as a shuffle of their handles. */
public final class DeviceExchange {
  private DeviceExchange() {}

  public static <K> RDD<DeviceBatch> of(RDD<Tuple2<K, DeviceBatch>> batches, int partitions) {
    DeviceBatchSerializer serializer = new DeviceBatchSerializer();
    RDD<Tuple2<K, DeviceBatch>> shuffled =
        BatchExchange.shuffle(batches, partitions, serializer, DeviceBatch.class);
    ShuffleDependency<?, ?, ?> dependency =
        (ShuffleDependency<?, ?, ?>) shuffled.dependencies().head();
    // Spark's own files may outlive the executor whose device a handle names.
    if (dependency.shuffleHandle() instanceof WeftShuffleHandle<?, ?, ?>) {
      serializer.sendHandles(dependency.shuffleId());
    }
    return BatchExchange.valuesOneAtATime(shuffled, DeviceBatch.class, DeviceBatch::close);
  }
}

package io.weft.spark.share.batches;

import io.weft.spark.shim.Iterators;
import java.io.Serializable;
import java.util.function.Consumer;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.Partitioner;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rdd.ShuffledRDD;
import scala.Tuple2;
import scala.reflect.ClassTag;

/** The all-to-all exchange of batches, as a shuffle with its own serializer. */
public final class BatchExchange {
  /** Travels with the tasks. */
  interface Closer<V> extends Consumer<V>, Serializable {}

  private static final class ByKey extends Partitioner {
    private static final long serialVersionUID = 1L;

    private final int partitions;

    ByKey(int partitions) {
      this.partitions = partitions;
    }

    @Override
    public int numPartitions() {
      return partitions;
    }

    @Override
    public int getPartition(Object key) {
      if (key instanceof Integer partition && partition >= 0 && partition < partitions) {
        return partition;
      }
      throw new IllegalArgumentException(
          "an exchange's keys must be ints from 0 to %d, but one is %s%s"
              .formatted(
                  partitions - 1,
                  key,
                  key == null || key instanceof Integer
                      ? ""
                      : ", a " + key.getClass().getSimpleName()));
    }
  }

  private BatchExchange() {}

  public static <K> RDD<VectorSchemaRoot> of(
      RDD<Tuple2<K, VectorSchemaRoot>> batches, int partitions) {
    return valuesOneAtATime(
        shuffle(batches, partitions, new BatchSerializer(), VectorSchemaRoot.class),
        VectorSchemaRoot.class,
        VectorSchemaRoot::close);
  }

  @SuppressWarnings("unchecked")
  static <K, V> RDD<Tuple2<K, V>> shuffle(
      RDD<Tuple2<K, V>> batches, int partitions, StreamSerializer serializer, Class<V> type) {
    if (partitions < 1) {
      throw new IllegalArgumentException(
          "an exchange needs at least 1 partition, not " + partitions);
    }
    ClassTag<V> values = scala.reflect.ClassTag$.MODULE$.apply(type);
    ClassTag<K> keys = (ClassTag<K>) scala.reflect.ClassTag$.MODULE$.Any();
    return new ShuffledRDD<K, V, V>(batches, new ByKey(partitions), keys, values, values)
        .setSerializer(serializer);
  }

  static <K, V> RDD<V> valuesOneAtATime(
      RDD<Tuple2<K, V>> shuffled, Class<V> type, Closer<V> closer) {
    return shuffled
        .toJavaRDD()
        .<V>mapPartitions(pairs -> new OneAtATime<>(Iterators.map(pairs, Tuple2::_2), closer))
        .rdd()
        .retag(type);
  }
}

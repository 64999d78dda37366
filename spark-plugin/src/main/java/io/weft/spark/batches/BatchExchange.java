package io.weft.spark.batches;

import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.Partitioner;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rdd.ShuffledRDD;
import scala.Tuple2;
import scala.reflect.ClassTag;

/** The all-to-all exchange of batches, as a shuffle with its own serializer. */
public final class BatchExchange {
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

  @SuppressWarnings("unchecked")
  public static <K> RDD<VectorSchemaRoot> of(
      RDD<Tuple2<K, VectorSchemaRoot>> batches, int partitions) {
    if (partitions < 1) {
      throw new IllegalArgumentException(
          "an exchange needs at least 1 partition, not " + partitions);
    }
    ClassTag<VectorSchemaRoot> roots =
        scala.reflect.ClassTag$.MODULE$.apply(VectorSchemaRoot.class);
    ClassTag<K> keys = (ClassTag<K>) scala.reflect.ClassTag$.MODULE$.Any();
    return new ShuffledRDD<K, VectorSchemaRoot, VectorSchemaRoot>(
            batches, new ByKey(partitions), keys, roots, roots)
        .setSerializer(new BatchSerializer())
        .toJavaRDD()
        .mapPartitions(pairs -> new OneAtATime(Iterators.map(pairs, Tuple2::_2)))
        .rdd()
        .retag(roots);
  }
}

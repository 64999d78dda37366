package io.weft.spark.operators.exchange;

import java.io.Serializable;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * {@code mapPartitions} without Spark's closure cleaner, which serializes each function on trial.
 */
final class PartitionMap<T> extends RDD<InternalRow> {
  private static final long serialVersionUID = 1L;

  interface Step<T> extends Serializable {
    scala.collection.Iterator<InternalRow> apply(scala.collection.Iterator<T> input);
  }

  private final Step<T> step;

  private PartitionMap(RDD<T> parent, Step<T> step) {
    super(parent, scala.reflect.ClassTag$.MODULE$.apply(InternalRow.class));
    this.step = step;
  }

  static <T> RDD<InternalRow> of(RDD<T> parent, Step<T> step) {
    return new PartitionMap<>(parent, step);
  }

  @Override
  public Partition[] getPartitions() {
    return input().partitions();
  }

  @Override
  public scala.collection.Iterator<InternalRow> compute(Partition partition, TaskContext task) {
    return step.apply(input().iterator(partition, task));
  }

  private RDD<T> input() {
    return firstParent(scala.reflect.ClassTag$.MODULE$.apply(Object.class));
  }
}

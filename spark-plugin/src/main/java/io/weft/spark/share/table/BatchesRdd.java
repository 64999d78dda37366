package io.weft.spark.share.table;

import io.weft.spark.share.batches.OneAtATime;
import io.weft.spark.shim.Iterators;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.Dependency;
import org.apache.spark.Partition;
import org.apache.spark.RangeDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.storage.RDDBlockId;
import scala.reflect.ClassTag$;

/** A slice's batches. Its dependency on the cached RDD gives it locality and lineage. */
final class BatchesRdd extends RDD<VectorSchemaRoot> {
  private static final long serialVersionUID = 1L;

  private static final class Part implements Partition {
    private static final long serialVersionUID = 1L;

    private final int index;
    private final Partition block;

    Part(int index, Partition block) {
      this.index = index;
      this.block = block;
    }

    @Override
    public int index() {
      return index;
    }

    /** Scala's trait calls this for its own {@code equals}. */
    @SuppressWarnings({"MissingOverride", "UnusedMethod", "EffectivelyPrivate"})
    public boolean org$apache$spark$Partition$$super$equals(Object other) {
      return super.equals(other);
    }
  }

  private final BlocksRdd blocks;
  private final TableSlice slice;

  private BatchesRdd(BlocksRdd blocks, TableSlice slice) {
    super(
        blocks.context(),
        Iterators.<Dependency<?>>list(
            List.of(
                new RangeDependency<>(blocks, slice.firstPartition(), 0, slice.partitionCount()))),
        ClassTag$.MODULE$.apply(VectorSchemaRoot.class));
    this.blocks = blocks;
    this.slice = slice;
  }

  /** On the driver. Throws if the table was released. */
  static BatchesRdd of(TableSlice slice) {
    return new BatchesRdd((BlocksRdd) Tables.master().get(slice.table()).blocks(), slice);
  }

  @Override
  public Partition[] getPartitions() {
    return IntStream.range(0, slice.partitionCount())
        .mapToObj(index -> new Part(index, blocks.partitions()[slice.firstPartition() + index]))
        .toArray(Partition[]::new);
  }

  @Override
  public scala.collection.Iterator<VectorSchemaRoot> compute(
      Partition partition, TaskContext task) {
    Partition block = ((Part) partition).block;
    PartitionBatches batches =
        new PartitionBatches(
            new RDDBlockId(blocks.id(), block.index()),
            slice.columns(),
            Iterators.toJava(blocks.iterator(block, task)),
            () -> blocks.computeUncached(block, task));
    return Iterators.toScala(new OneAtATime<>(batches, VectorSchemaRoot::close));
  }
}

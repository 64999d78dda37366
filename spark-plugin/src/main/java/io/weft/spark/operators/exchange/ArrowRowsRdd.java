package io.weft.spark.operators.exchange;

import io.weft.spark.columns.ColumnarRows;
import io.weft.spark.operators.exchange.plan.HasBatches;
import io.weft.spark.shuffle.format.BatchCarrier;
import java.io.Serializable;
import org.apache.spark.Partition;
import org.apache.spark.Partitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Option;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractFunction1;

/** What an Arrow exchange yields: rows for any operator, and batches for those that know of it. */
public final class ArrowRowsRdd extends RDD<InternalRow> implements HasBatches {
  private static final long serialVersionUID = 1L;

  private final RDD<InternalRow> carriers;
  private final StructType schema;

  ArrowRowsRdd(RDD<InternalRow> carriers, StructType schema) {
    super(carriers, carriers.elementClassTag());
    this.carriers = carriers;
    this.schema = schema;
  }

  /** Its elements are {@link BatchCarrier}s. */
  public RDD<InternalRow> carriers() {
    return carriers;
  }

  @Override
  public RDD<ColumnarBatch> batches() {
    return carriers.map(new Unwrap(), ClassTag$.MODULE$.apply(ColumnarBatch.class));
  }

  @Override
  public Partition[] getPartitions() {
    return carriers.partitions();
  }

  @Override
  public Option<Partitioner> partitioner() {
    return carriers.partitioner();
  }

  @Override
  public scala.collection.immutable.Seq<String> getPreferredLocations(Partition partition) {
    return carriers.preferredLocations(partition).toList();
  }

  @Override
  public scala.collection.Iterator<InternalRow> compute(Partition partition, TaskContext task) {
    scala.collection.Iterator<ColumnarBatch> batches =
        carriers.iterator(partition, task).map(new Unwrap());
    return ColumnarRows.of(batches, schema, task);
  }

  private static final class Unwrap extends AbstractFunction1<InternalRow, ColumnarBatch>
      implements Serializable {
    private static final long serialVersionUID = 1L;

    @Override
    public ColumnarBatch apply(InternalRow carrier) {
      return ((BatchCarrier) carrier).batch();
    }
  }
}

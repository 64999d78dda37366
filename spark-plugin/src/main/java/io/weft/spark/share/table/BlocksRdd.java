package io.weft.spark.share.table;

import io.weft.arrow.format.UnloadedBatch;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.spark.columns.SizedFiller;
import io.weft.spark.runtime.Services;
import io.weft.spark.shim.BatchFiller;
import io.weft.spark.shim.Iterators;
import java.util.Iterator;
import java.util.Optional;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.RDDBlockId;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/**
 * A table's cached RDD: it writes a query's result as batches, and its elements are {@link
 * BlockEntry}s.
 */
final class BlocksRdd extends RDD<byte[]> {
  static final ClassTag<byte[]> ENTRIES = ClassTag$.MODULE$.apply(byte[].class);

  private static final long serialVersionUID = 1L;

  /** Large enough to make a lease cheap, and small enough to copy when there is no other way. */
  private static final int BATCH_BYTES = 4 << 20;

  private static final int BATCH_ROWS = 1 << 17;

  private final RDD<InternalRow> rows;

  /** Whether the rows are an Arrow exchange's {@link BatchCarrier}s. */
  private final boolean batched;

  private final StructType schema;
  private final String timeZone;
  private final SqlSettings settings;

  BlocksRdd(
      RDD<InternalRow> rows,
      boolean batched,
      StructType schema,
      String timeZone,
      SqlSettings settings) {
    super(rows, ENTRIES);
    this.rows = rows;
    this.batched = batched;
    this.schema = schema;
    this.timeZone = timeZone;
    this.settings = settings;
  }

  @Override
  public Partition[] getPartitions() {
    return rows.partitions();
  }

  @Override
  public scala.collection.Iterator<byte[]> compute(Partition partition, TaskContext task) {
    if (!getStorageLevel().isValid()) {
      return Iterators.toScala(computeUncached(partition, task));
    }
    TableBlockStore.Holding holding =
        Services.get(TableBlockStore.class).begin(new RDDBlockId(id(), partition.index()), task);
    return Iterators.toScala(new Entries(partition, task, holding));
  }

  /** Keeps nothing in the heap, as no block will list it. */
  Iterator<byte[]> computeUncached(Partition partition, TaskContext task) {
    return new Entries(partition, task, null);
  }

  private final class Entries implements Iterator<byte[]> {
    /** Also when another job recomputes the partition. */
    private final SQLConf conf = settings.toConf();

    private final TableBlockStore.@Nullable Holding holding;
    private final VectorSchemaRoot root;
    private final scala.collection.Iterator<InternalRow> input;
    private final BatchFiller filler;

    Entries(Partition partition, TaskContext task, TableBlockStore.@Nullable Holding holding) {
      Batches batches = Batches.current();
      this.input = SQLConf.withExistingConf(conf, () -> rows.iterator(partition, task));
      this.holding = holding;
      this.root =
          VectorSchemaRoot.create(TableSlice.arrowSchema(schema, timeZone), batches.scratch());
      batches.scope().onEnd(root, root::close);
      this.filler =
          batched ? new ColumnFiller(schema, root) : new SizedFiller(schema, /* inStruct= */ false);
    }

    @Override
    public boolean hasNext() {
      if (SQLConf.<Boolean>withExistingConf(conf, input::hasNext)) {
        return true;
      }
      root.close();
      return false;
    }

    @Override
    public byte[] next() {
      return SQLConf.withExistingConf(conf, this::nextEntry);
    }

    private byte[] nextEntry() {
      filler.fill(root, input, BATCH_ROWS, BATCH_BYTES);
      long bytes = root.getFieldVectors().stream().mapToLong(FieldVector::getBufferSize).sum();
      Optional<BatchId> inHeap = holding == null ? Optional.empty() : holding.add(root, bytes);
      try (UnloadedBatch batch = new UnloadedBatch(root, null)) {
        int checksum = batch.checksum();
        return inHeap
            .map(id -> BlockEntry.inHeap(id, checksum))
            .orElseGet(() -> BlockEntry.inline(root, bytes, checksum));
      }
    }
  }
}

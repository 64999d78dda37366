package io.weft.spark.columns;

import io.weft.spark.shim.BatchFiller;
import java.util.List;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Ends each batch at the very row at which Spark does, since functions can see that. Spark measures
 * the vectors after every row; this does so only once the rows could have reached the limit.
 */
public final class SizedFiller implements BatchFiller {
  /** A word of a row takes at most a decimal and its validity in each vector under its column. */
  private static final int GROWTH = 3;

  private final StructType schema;
  private final boolean inStruct;
  private @Nullable BatchWriter writer;
  private long growth;

  /** With {@code inStruct}, the root has one struct, of which {@code schema} is the type. */
  public SizedFiller(StructType schema, boolean inStruct) {
    this.schema = schema;
    this.inStruct = inStruct;
  }

  @Override
  public void fill(
      VectorSchemaRoot root,
      scala.collection.Iterator<InternalRow> rows,
      int mostRows,
      long mostBytes) {
    BatchWriter batch = writerOf(root);
    batch.reset();
    long room = 0;
    do {
      // A row of no columns has no bytes, but its struct has a bit.
      room -= growth * batch.add(rows.next()) + 1;
      if (room <= 0) {
        room = mostBytes - finish(root, batch);
      }
    } while (rows.hasNext() && batch.count() < mostRows && room > 0);
    finish(root, batch);
    if (inStruct) {
      root.getVector(0).getValidityBuffer().setOne(0L, (batch.count() + 7L) / Byte.SIZE);
    }
  }

  /** Returns the size as Spark measures it. */
  private static long finish(VectorSchemaRoot root, BatchWriter batch) {
    batch.finish();
    root.setRowCount(batch.count());
    return root.getFieldVectors().stream()
        .mapToLong(vector -> vector.getBufferSizeFor(batch.count()))
        .sum();
  }

  private BatchWriter writerOf(VectorSchemaRoot root) {
    if (writer == null) {
      List<FieldVector> vectors = root.getFieldVectors();
      if (inStruct) {
        vectors.get(0).allocateNew();
        vectors = vectors.get(0).getChildrenFromFields();
      }
      growth = GROWTH * vectors.stream().mapToLong(SizedFiller::vectorsIn).max().orElse(1);
      writer = new BatchWriter(schema, vectors);
    }
    return writer;
  }

  private static long vectorsIn(FieldVector vector) {
    return 1 + vector.getChildrenFromFields().stream().mapToLong(SizedFiller::vectorsIn).sum();
  }
}

package io.weft.spark.columns;

import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.ProjectingInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.arrow.ArrowWriter;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Writes rows into Arrow's vectors: by {@link VectorWriter}s, and the rest by Spark's writer. */
public final class BatchWriter {
  private final StructType schema;
  private final VectorWriter[] copied;
  private final ProjectingInternalRow rest;
  private final ArrowWriter restWriter;
  private @Nullable UnsafeProjection toUnsafe;
  private int count;

  /** {@code vectors} has one for each field. */
  public BatchWriter(StructType schema, List<FieldVector> vectors) {
    this.schema = schema;
    List<VectorWriter> writers = new ArrayList<>();
    List<Integer> others = new ArrayList<>();
    for (int i = 0; i < vectors.size(); i++) {
      Optional<VectorWriter> writer = VectorWriter.of(i, vectors.get(i));
      if (writer.isPresent()) {
        vectors.get(i).allocateNew();
        writers.add(writer.get());
      } else {
        others.add(i);
      }
    }
    this.copied = writers.toArray(VectorWriter[]::new);
    this.rest =
        new ProjectingInternalRow(
            new StructType(
                others.stream().map(i -> schema.fields()[i]).toArray(StructField[]::new)),
            Iterators.<Object>list(others).toIndexedSeq());
    this.restWriter =
        ArrowWriter.create(new VectorSchemaRoot(others.stream().map(vectors::get).toList()));
  }

  /** Comes before each batch. */
  public void reset() {
    count = 0;
    restWriter.reset();
    for (VectorWriter column : copied) {
      column.reset();
    }
  }

  /** Returns the size that it has as an {@link UnsafeRow}. */
  public int add(InternalRow row) {
    UnsafeRow unsafe = row instanceof UnsafeRow already ? already : toUnsafe().apply(row);
    for (VectorWriter column : copied) {
      column.add(unsafe, count);
    }
    rest.project(unsafe);
    restWriter.write(rest);
    count++;
    return unsafe.getSizeInBytes();
  }

  public int count() {
    return count;
  }

  /** Makes the vectors hold the rows so far. More may follow. */
  public void finish() {
    restWriter.finish();
    for (VectorWriter column : copied) {
      column.finish(count);
    }
  }

  private UnsafeProjection toUnsafe() {
    if (toUnsafe == null) {
      toUnsafe = UnsafeProjection.create(schema);
    }
    return toUnsafe;
  }
}

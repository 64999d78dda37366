package io.weft.spark.shim;

import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.catalyst.InternalRow;

/** Replaces a root's content with some of the rows, of which there is at least one. */
public interface BatchFiller {
  /** It stops after the row with which the vectors have {@code mostBytes}. */
  void fill(
      VectorSchemaRoot root,
      scala.collection.Iterator<InternalRow> rows,
      int mostRows,
      long mostBytes);
}

package io.weft.spark.operators.exchange;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shuffle.format.RowSink;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** Where generated code pushes its rows. It is the only row that such code yields. */
public final class CodegenSink extends GenericInternalRow {
  private static final long serialVersionUID = 1L;

  /** For a row of at most 64 primitives: its null bits, then a word for each. */
  public final transient long[] words;

  /** The row that {@link #words} make. */
  public final transient UnsafeRow row;

  private transient @Nullable RowPartitioner partitioner;
  private transient @Nullable RowSink sink;

  public CodegenSink(int columns) {
    super(0);
    this.words = new long[1 + columns];
    this.row = new UnsafeRow(columns);
    // A row with no columns has no null bits either.
    row.pointTo(words, Platform.LONG_ARRAY_OFFSET, columns == 0 ? 0 : words.length * Long.BYTES);
  }

  void connect(RowPartitioner newPartitioner, RowSink newSink) {
    partitioner = newPartitioner;
    sink = newSink;
  }

  public void push(InternalRow next) {
    requireNonNull(sink).add(requireNonNull(partitioner).partitionOf(next), next);
  }

  public void push(int hash, InternalRow next) {
    requireNonNull(sink).add(requireNonNull(partitioner).partitionOf(hash), next);
  }
}

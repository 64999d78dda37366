package io.weft.spark.exchange;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shuffle.format.RowSink;
import java.util.function.ToIntFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.jspecify.annotations.Nullable;

/** Where generated code pushes its rows. It is the only row that such code yields. */
public final class Outlet extends GenericInternalRow {
  private static final long serialVersionUID = 1L;

  private transient @Nullable ToIntFunction<InternalRow> route;
  private transient @Nullable RowSink sink;

  public Outlet() {
    super(0);
  }

  void connect(ToIntFunction<InternalRow> newRoute, RowSink newSink) {
    route = newRoute;
    sink = newSink;
  }

  public void push(InternalRow row) {
    requireNonNull(sink).add(requireNonNull(route).applyAsInt(row), row);
  }
}

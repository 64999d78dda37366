package io.weft.arrow.format;

import io.weft.arrow.memory.Scope;
import java.util.List;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;

/** A batch that Weft opened. The end of its scope closes it, unless its user has. */
public final class View extends VectorSchemaRoot {
  private final Scope scope;
  private volatile boolean closed;

  View(Schema schema, List<FieldVector> vectors, int rowCount, Scope scope) {
    super(schema, vectors, rowCount);
    this.scope = scope;
    scope.onEnd(this, this::close);
  }

  public boolean isClosed() {
    return closed;
  }

  @Override
  public synchronized void close() {
    closed = true;
    scope.forget(this);
    super.close();
  }
}

package io.weft.spark.table;

import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.Batches;
import io.weft.spark.net.DriverLine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Optional;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.Schema;

/** A slice as an Arrow reader. */
final class TableReader extends ArrowReader {
  private final TableSlice slice;
  private final TableCursor<VectorSchemaRoot> cursor;
  private final Scope scope;
  private long bytesRead;
  private volatile boolean closed;

  TableReader(TableSlice slice, DriverLine driver, Batches memory) {
    super(memory.scratch());
    this.slice = slice;
    this.cursor =
        new TableCursor<>(
            slice,
            driver,
            entry -> BlockEntry.open(entry, slice.columns()),
            /* surelyClosed= */ false);
    this.scope = memory.scope();
    scope.onEnd(this, this::closeUnchecked);
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    if (closed) {
      throw new IllegalStateException("the table's reader is closed");
    }

    // Not prepareLoadNextBatch(): setting the row count would write to the last batch's pages.
    getVectorSchemaRoot().clear();
    Optional<VectorSchemaRoot> next = cursor.next();
    if (next.isEmpty()) {
      return false;
    }
    try (VectorSchemaRoot view = next.get()) {
      ArrowRecordBatch batch =
          new VectorUnloader(view, /* includeNullCount= */ false, /* alignBuffers= */ true)
              .getRecordBatch();
      bytesRead += batch.computeBodyLength();
      loadRecordBatch(batch);
    }
    return true;
  }

  @Override
  public long bytesRead() {
    return bytesRead;
  }

  @Override
  protected void closeReadSource() {
    closed = true;
    scope.forget(this);
  }

  @Override
  protected Schema readSchema() {
    return slice.arrowSchema();
  }

  private void closeUnchecked() {
    try {
      close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

package io.weft.spark.share.table;

import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.Batches;
import java.io.IOException;
import java.util.Optional;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** A slice as an Arrow reader. */
final class TableReader extends ArrowReader {
  private final TableSlice slice;
  private final TableCursor<VectorSchemaRoot> cursor;
  private final Scope scope;

  /** Open while its buffers are loaded, so that its task knows of them. */
  private @Nullable VectorSchemaRoot view;

  private long bytesRead;
  private volatile boolean closed;

  TableReader(TableSlice slice, TableClient driver, Batches memory) {
    super(memory.scratch());
    this.slice = slice;
    this.cursor =
        new TableCursor<>(
            slice,
            driver,
            Optional.empty(),
            entry -> BlockEntry.open(entry, slice.columns()),
            /* surelyClosed= */ false);
    this.scope = memory.scope();
    // The batch stays, since another thread may be reading it.
    scope.onEnd(this, () -> closed = true);
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    if (closed) {
      throw new IllegalStateException("the table's reader is closed, or its task has ended");
    }

    // Not prepareLoadNextBatch(): setting the row count would write to the last batch's pages.
    getVectorSchemaRoot().clear();
    closeView();
    view = cursor.next().orElse(null);
    if (view == null) {
      return false;
    }
    ArrowRecordBatch batch =
        new VectorUnloader(view, /* includeNullCount= */ false, /* alignBuffers= */ true)
            .getRecordBatch();
    bytesRead += batch.computeBodyLength();
    loadRecordBatch(batch);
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
    closeView();
  }

  @Override
  protected Schema readSchema() {
    return slice.arrowSchema();
  }

  private void closeView() {
    if (view != null) {
      view.close();
      view = null;
    }
  }
}

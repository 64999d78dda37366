package io.weft.spark.share.batches;

import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.share.Batches;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * The records of an exchange. Writing closes the batch, and those that are read belong to their
 * task.
 */
final class BatchSerializer extends StreamSerializer {
  private static final long serialVersionUID = 1L;
  private static final int MARKER = 0xBA;

  @Override
  void write(Object value, OutputStream out) throws IOException {
    try (VectorSchemaRoot root = (VectorSchemaRoot) value) {
      out.write(MARKER);
      BatchStreams.write(root, out);
    }
  }

  @Override
  VectorSchemaRoot read(int marker, InputStream in) throws IOException {
    if (marker != MARKER) {
      throw new IOException("the stream of batches is damaged");
    }
    Batches batches = Batches.current();
    return BatchStreams.read(in, Columns.ALL, batches.scratch(), batches.scope());
  }
}

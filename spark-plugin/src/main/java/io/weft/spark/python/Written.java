package io.weft.spark.python;

import io.weft.arrow.format.StreamInPlace;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import java.io.IOException;
import java.util.List;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;

/** Makes shared batches of what Python has written into the heap. The caller closes the buffer. */
final class Written {
  private Written() {}

  /** A value that only Python can open. */
  static BatchId shareOpaque(Batches batches, ArrowBuf bytes, Scope scope) {
    return batches.shareWithin(bytes, new VectorSchemaRoot(List.<FieldVector>of()), null, scope);
  }

  /** Throws if Java's Arrow cannot read the stream that starts there. */
  static BatchId shareBatch(Batches batches, ArrowBuf bytes, long start, Scope scope)
      throws IOException {
    try (StreamInPlace stream = load(bytes, start, batches.allocator())) {
      return batches.shareWithin(bytes, stream.getVectorSchemaRoot(), stream, scope);
    }
  }

  /** With its one batch loaded. The caller closes it. */
  private static StreamInPlace load(ArrowBuf bytes, long start, BufferAllocator allocator)
      throws IOException {
    StreamInPlace stream = new StreamInPlace(bytes, start, allocator);
    try {
      stream.loadNextBatch();
      return stream;
    } catch (IOException | RuntimeException | Error e) {
      stream.close();
      throw e;
    }
  }
}

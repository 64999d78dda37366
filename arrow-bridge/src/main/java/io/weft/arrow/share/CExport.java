package io.weft.arrow.share;

import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;

/** Exports batches through the Arrow C Data interface. */
public final class CExport {
  private CExport() {}

  /** The structs retain the buffers until they are released. If this throws, both are released. */
  public static void export(
      BufferAllocator allocator,
      VectorSchemaRoot root,
      DictionaryProvider dictionaries,
      ArrowArray array,
      ArrowSchema schema) {
    // The schema first: a missing dictionary then fails before any buffer is retained.
    Data.exportSchema(allocator, root.getSchema(), dictionaries, schema);
    try {
      Data.exportVectorSchemaRoot(allocator, root, dictionaries, array);
    } catch (RuntimeException | Error e) {
      schema.release();
      throw e;
    }
  }
}

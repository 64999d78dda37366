package io.weft.arrow.cdata;

import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.CDataDictionaryProvider;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.pojo.Schema;

/** The only class that names Arrow's. {@link PrivateLoader} defines it; nothing else may use it. */
public final class ArrowCalls implements CData {
  @Override
  public void exportBatch(
      BufferAllocator allocator,
      VectorSchemaRoot root,
      DictionaryProvider dictionaries,
      long array,
      long schema) {
    // The schema first: a missing dictionary then fails before any buffer is retained.
    Data.exportSchema(allocator, root.getSchema(), dictionaries, ArrowSchema.wrap(schema));
    try {
      Data.exportVectorSchemaRoot(allocator, root, dictionaries, ArrowArray.wrap(array));
    } catch (RuntimeException | Error e) {
      releaseSchema(schema);
      throw e;
    }
  }

  @Override
  public void exportSchema(BufferAllocator allocator, Schema source, long schema) {
    Data.exportSchema(allocator, source, null, ArrowSchema.wrap(schema));
  }

  @Override
  public Schema importSchema(BufferAllocator allocator, long schema) {
    try (CDataDictionaryProvider dictionaries = new CDataDictionaryProvider()) {
      return Data.importSchema(allocator, ArrowSchema.wrap(schema), dictionaries);
    }
  }

  @Override
  public void releaseSchema(long schema) {
    ArrowSchema.wrap(schema).release();
  }
}

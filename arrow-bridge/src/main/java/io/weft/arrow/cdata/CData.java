package io.weft.arrow.cdata;

import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Arrow's C Data interface, with each struct known by its address. Arrow's own classes for it are
 * loaded privately, since Comet's jar has others of the same names, and they cannot be relocated.
 */
public interface CData {
  static CData get() {
    return PrivateLoader.calls();
  }

  /** The structs retain the buffers until they are released. If this throws, both are released. */
  void exportBatch(
      BufferAllocator allocator,
      VectorSchemaRoot root,
      DictionaryProvider dictionaries,
      long array,
      long schema);

  void exportSchema(BufferAllocator allocator, Schema source, long schema);

  /** Releases the struct. */
  Schema importSchema(BufferAllocator allocator, long schema);

  void releaseSchema(long schema);
}

package io.weft.arrow.format;

import java.util.Set;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.jspecify.annotations.Nullable;

/** A job's root, with its dictionaries. Closing it closes the root alone. */
public final class EncodedBatch extends VectorSchemaRoot implements DictionaryProvider {
  private final VectorSchemaRoot root;
  private final DictionaryProvider dictionaries;

  public EncodedBatch(VectorSchemaRoot root, DictionaryProvider dictionaries) {
    super(root.getSchema(), root.getFieldVectors(), root.getRowCount());
    this.root = root;
    this.dictionaries = dictionaries;
  }

  @Override
  public int getRowCount() {
    return root.getRowCount();
  }

  @Override
  public void setRowCount(int rowCount) {
    root.setRowCount(rowCount);
  }

  @Override
  public void clear() {
    root.clear();
  }

  @Override
  public void close() {
    root.close();
  }

  @Override
  public @Nullable Dictionary lookup(long id) {
    return dictionaries.lookup(id);
  }

  @Override
  public Set<Long> getDictionaryIds() {
    return dictionaries.getDictionaryIds();
  }
}

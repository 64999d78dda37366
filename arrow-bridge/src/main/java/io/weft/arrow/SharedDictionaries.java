package io.weft.arrow;

import io.weft.arrow.format.View;
import java.util.Set;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.jspecify.annotations.Nullable;

/** Views of the dictionaries of a {@link SharedBatch}. Closing this closes all their vectors. */
public final class SharedDictionaries implements DictionaryProvider, AutoCloseable {
  private final View byId;

  SharedDictionaries(View byId) {
    this.byId = byId;
  }

  @Override
  public @Nullable Dictionary lookup(long id) {
    return byId.lookup(id);
  }

  @Override
  public Set<Long> getDictionaryIds() {
    return byId.getDictionaryIds();
  }

  /** Closing twice is harmless. */
  @Override
  public void close() {
    byId.close();
  }
}

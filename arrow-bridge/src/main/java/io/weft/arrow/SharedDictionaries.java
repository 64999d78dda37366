package io.weft.arrow;

import java.util.Collections;
import java.util.Set;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.dictionary.DictionaryProvider.MapDictionaryProvider;
import org.jspecify.annotations.Nullable;

/** Views of the dictionaries of a {@link SharedBatch}. Closing this closes all their vectors. */
public final class SharedDictionaries implements DictionaryProvider, AutoCloseable {
  private final MapDictionaryProvider byId;

  SharedDictionaries(MapDictionaryProvider byId) {
    this.byId = byId;
  }

  @Override
  public @Nullable Dictionary lookup(long id) {
    return byId.lookup(id);
  }

  @Override
  public Set<Long> getDictionaryIds() {
    return Collections.unmodifiableSet(byId.getDictionaryIds());
  }

  /** Closing twice is harmless. */
  @Override
  public void close() {
    byId.getDictionaryIds().forEach(id -> byId.lookup(id).getVector().close());
  }
}

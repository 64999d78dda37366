package io.weft.arrow.format;

import io.weft.arrow.memory.HeapAllocator;
import io.weft.arrow.memory.Scope;
import io.weft.fabric.memory.Leftovers;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.ReferenceManager;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.dictionary.DictionaryProvider.MapDictionaryProvider;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * A batch that Weft opened, with the dictionaries that its columns use. Closing it closes those.
 */
public final class View extends VectorSchemaRoot implements DictionaryProvider {
  private final MapDictionaryProvider dictionaries;
  private final List<ArrowBuf> buffers;
  private volatile Scope scope = Scope.PROCESS;
  private volatile boolean closed;

  View(
      Schema schema,
      List<FieldVector> vectors,
      int rowCount,
      MapDictionaryProvider dictionaries,
      List<ArrowBuf> buffers) {
    super(schema, vectors, rowCount);
    this.dictionaries = dictionaries;
    this.buffers = List.copyOf(buffers);
  }

  /**
   * If it is still open when {@code task} ends, it stops counting against its allocator and is left
   * to the garbage collector. Closing it then would give another thread no rows, or zeros.
   */
  public View ownedBy(Scope task, boolean mapped) {
    scope = task;
    task.onEnd(this, () -> abandon(mapped));
    return this;
  }

  public boolean isClosed() {
    return closed;
  }

  @Override
  public @Nullable Dictionary lookup(long id) {
    return dictionaries.lookup(id);
  }

  @Override
  public Set<Long> getDictionaryIds() {
    return Collections.unmodifiableSet(dictionaries.getDictionaryIds());
  }

  @Override
  public synchronized void close() {
    closed = true;
    scope.forget(this);
    super.close();
    getDictionaryIds().forEach(id -> dictionaries.lookup(id).getVector().close());
  }

  private synchronized void abandon(boolean mapped) {
    Set<ReferenceManager> held = Collections.newSetFromMap(new IdentityHashMap<>());
    getFieldVectors().forEach(vector -> addLedgers(vector, held));
    getDictionaryIds().forEach(id -> addLedgers(dictionaries.lookup(id).getVector(), held));
    ReferenceManager last = null;
    long bytes = 0;
    for (ArrowBuf buffer : buffers) {
      ReferenceManager ledger = buffer.getReferenceManager();
      long size = ledger.getAccountedSize();
      // What was transferred out of it has another owner.
      if (size > 0 && held.contains(ledger)) {
        // Nobody closes the root's reference, so Arrow never returns these bytes a second time.
        BufferAllocator root = ledger.getAllocator().getRoot();
        ledger.transferOwnership(buffer, root);
        root.releaseBytes(size);
        last = ledger;
        bytes += size;
      }
    }
    // A heap allocation reports itself.
    if (last != null && (mapped || !HeapAllocator.supplies(last.getAllocator()))) {
      Leftovers.add(last, mapped ? Leftovers.costOfMapping(bytes) : bytes);
    }
  }

  private static void addLedgers(FieldVector vector, Set<ReferenceManager> ledgers) {
    vector.getFieldBuffers().forEach(buffer -> ledgers.add(buffer.getReferenceManager()));
    vector.getChildrenFromFields().forEach(child -> addLedgers(child, ledgers));
  }
}

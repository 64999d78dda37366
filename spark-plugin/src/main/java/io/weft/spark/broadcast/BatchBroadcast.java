package io.weft.spark.broadcast;

import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.format.View;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.Batches;
import io.weft.fabric.lease.Lease;
import io.weft.spark.broadcast.store.BroadcastStore;
import io.weft.spark.broadcast.store.Reading;
import io.weft.spark.broadcast.store.ValueCache;
import io.weft.spark.runtime.Services;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.util.ArrowUtils;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/** An Arrow batch. Each task gets a view of its own, whose writes no other sees. */
public final class BatchBroadcast extends WeftBroadcast<VectorSchemaRoot> {
  private static final long serialVersionUID = 1L;

  /** Normally one, but a job may keep this object for later tasks. */
  private transient volatile @Nullable Map<Scope, View> views;

  /** The task that received this object, for threads that it starts. */
  private transient @Nullable Scope receiver;

  BatchBroadcast(long id, long length) {
    super(id, length, scala.reflect.ClassTag$.MODULE$.apply(VectorSchemaRoot.class));
  }

  @Override
  public VectorSchemaRoot getValue() {
    Scope own = Batches.current().scope();
    Scope scope = !own.isRunning() && receiver != null && receiver.isRunning() ? receiver : own;
    Map<Scope, View> open = views;
    View view = open == null ? null : open.get(scope);
    return view != null && !view.isClosed() ? view : openFor(scope);
  }

  @Override
  public void doDestroy(boolean blocking) {
    Map<Scope, View> open = views;
    View outsideTasks = open == null ? null : open.remove(Scope.PROCESS);
    if (outsideTasks != null) {
      outsideTasks.close();
    }
    super.doDestroy(blocking);
  }

  private synchronized View openFor(Scope scope) {
    Map<Scope, View> open = views;
    if (open == null) {
      open = new ConcurrentHashMap<>();
      views = open;
    }
    open.values().removeIf(View::isClosed);
    Map<Scope, View> all = open;
    scope.onEnd(this, () -> all.remove(scope));
    return open.computeIfAbsent(scope, this::open);
  }

  private View open(Scope scope) {
    return Services.get(ValueCache.class)
        .exclusively(
            id(),
            () ->
                Services.get(ValueCache.class)
                    .find(id())
                    .flatMap(copy -> ((BatchFile) copy).open(scope))
                    .orElseGet(
                        () ->
                            Services.get(BroadcastStore.class)
                                .read(
                                    id(),
                                    length(),
                                    Reading.IN_PLACE,
                                    (lease, bytes) -> load(lease, bytes, scope))));
  }

  private View load(Optional<Lease> lease, InputStream bytes, Scope scope) throws IOException {

    if (lease.isPresent()) {
      bytes.mark(Integer.MAX_VALUE);
      Optional<View> mapped =
          BatchStreams.map(lease.get(), bytes, Batches.current().allocator(), scope);
      if (mapped.isPresent()) {
        return mapped.get();
      }
      bytes.reset();
      bytes.mark(0);
    }
    if (SparkEnv.get().serializerManager().encryptionEnabled()) {
      // A file would hold it in the clear, so each task reads a copy.
      return BatchStreams.read(bytes, Columns.ALL, ArrowUtils.rootAllocator(), scope);
    }
    BatchFile file = BatchFile.of(bytes);
    View view = file.open(scope).orElseThrow();
    ClassTag<BatchFile> tag = scala.reflect.ClassTag$.MODULE$.apply(BatchFile.class);
    if (!Services.get(ValueCache.class).put(id(), file, StorageLevel.MEMORY_ONLY(), tag)) {
      file.close();
    }
    return view;
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    receiver = Batches.find().map(Batches::scope).orElse(null);
  }
}

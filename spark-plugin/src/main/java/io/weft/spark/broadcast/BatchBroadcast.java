package io.weft.spark.broadcast;

import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.format.View;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.Batches;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.memory.Garbage;
import io.weft.spark.broadcast.store.Reading;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.util.ArrowUtils;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.KnownSizeEstimation;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/** An Arrow batch. Each task gets a view of its own, which ends with the task. */
public final class BatchBroadcast extends WeftBroadcast<VectorSchemaRoot> {
  private static final long serialVersionUID = 1L;

  /** A process's one copy, where it cannot map the batch. Spark closes it when it removes it. */
  private record OwnCopy(View root) implements KnownSizeEstimation, AutoCloseable {
    /**
     * Its bytes are not on the JVM's heap. Counting them would only make Spark refuse to keep it.
     */
    @Override
    public long estimatedSize() {
      return 1024;
    }

    @Override
    public synchronized void close() {
      root.close();
    }

    /** Empty if it is closed. */
    synchronized Optional<View> alias(Scope scope) {
      return root.isClosed()
          ? Optional.empty()
          : Optional.of(BatchStreams.alias(root, ArrowUtils.rootAllocator(), scope));
    }
  }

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
    if (open != null) {
      closeUnowned(open);
    }
    super.doDestroy(blocking);
  }

  private synchronized View openFor(Scope scope) {
    Map<Scope, View> open = views;
    if (open == null) {
      Map<Scope, View> made = new ConcurrentHashMap<>();
      Garbage.whenCollected(this, () -> closeUnowned(made));
      open = made;
      views = made;
    }
    open.values().removeIf(View::isClosed);
    return open.computeIfAbsent(scope, this::open);
  }

  private View open(Scope scope) {
    BroadcastService service = BroadcastService.current();
    return service
        .cache()
        .exclusively(
            id(),
            () ->
                service
                    .cache()
                    .find(id())
                    .flatMap(copy -> ((OwnCopy) copy).alias(scope))
                    .orElseGet(
                        () ->
                            service
                                .store()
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
    OwnCopy copy =
        new OwnCopy(
            BatchStreams.read(bytes, Columns.ALL, ArrowUtils.rootAllocator(), Scope.PROCESS));
    View view = copy.alias(scope).orElseThrow();
    ClassTag<OwnCopy> tag = scala.reflect.ClassTag$.MODULE$.apply(OwnCopy.class);
    if (!BroadcastService.current().cache().put(id(), copy, StorageLevel.MEMORY_ONLY(), tag)) {
      copy.close();
    }
    return view;
  }

  private static void closeUnowned(Map<Scope, View> open) {
    View outsideTasks = open.remove(Scope.PROCESS);
    if (outsideTasks != null) {
      outsideTasks.close();
    }
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    receiver = Batches.find().map(Batches::scope).orElse(null);
  }
}

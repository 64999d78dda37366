package io.weft.arrow.share;

import static java.util.Objects.requireNonNull;

import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.format.Columns;
import io.weft.arrow.format.UnloadedBatch;
import io.weft.arrow.format.View;
import io.weft.arrow.memory.HeapAllocation;
import io.weft.arrow.memory.HeapAllocator;
import io.weft.arrow.memory.LeasedBuffers;
import io.weft.arrow.memory.Scope;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SpillableObjects;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.jspecify.annotations.Nullable;

/** One rank's Arrow memory, and its access to all ranks' shared batches. */
public final class Batches implements AutoCloseable {
  /** The batches that jobs have shared. */
  public interface Listing {
    void add(BatchId id);
  }

  /** Handles arrive by deserialization, and find their process's instance here. */
  private static final AtomicReference<@Nullable Batches> CURRENT = new AtomicReference<>();

  private final Heap heap;
  private final Leases leases;
  private final Supplier<Scope> scopes;
  private final DeviceBatches onDevice;
  private final HandleCounts handleCounts;
  private volatile @Nullable Listing deviceShares;
  private volatile @Nullable SpillableObjects spillable;
  private volatile @Nullable HeapAllocator memory;

  /** {@code scopes} gives that of the calling thread. */
  public Batches(SharedMemory shared, Supplier<Scope> scopes) {
    this.heap = shared.fabric().heap();
    this.leases = shared.leases();
    this.scopes = scopes;
    this.handleCounts = new HandleCounts(leases);
    this.onDevice = new DeviceBatches(shared, this);
  }

  public void makeCurrent() {
    CURRENT.set(this);
  }

  public static Optional<Batches> find() {
    return Optional.ofNullable(CURRENT.get());
  }

  public static Batches current() {
    return find().orElseThrow(Batches::notRunning);
  }

  public static IllegalStateException notRunning() {
    return new IllegalStateException(
        "Weft is not running in this process. Restart the session with spark.plugins=io.weft.spark.WeftPlugin, which Spark reads only when it starts, and with Weft's jar loaded only once.");
  }

  public BufferAllocator allocator() {
    return memory().root();
  }

  /** See {@link HeapAllocator#scratch}. */
  public BufferAllocator scratch() {
    return memory().scratch();
  }

  public DeviceBatches onDevice() {
    return onDevice;
  }

  public Scope scope() {
    return scopes.get();
  }

  /**
   * Takes the root's buffers and leaves it empty; if this throws, it is unchanged. The batch is
   * released if the calling task fails.
   */
  public BatchId share(VectorSchemaRoot root, @Nullable DictionaryProvider dictionaries) {
    Scope scope = scope();
    BatchId id;
    try (UnloadedBatch batch = new UnloadedBatch(root, dictionaries)) {
      Set<HeapAllocation> adopted = Placement.exclusiveTo(batch.ownBuffers());
      adopted.removeIf(allocation -> !memory().owns(allocation));
      id = publish(batch, adopted, scope, spillable);
    }
    root.clear();
    scope.onFailure(id.object(), () -> release(id));
    return id;
  }

  /** Shares a copy, which outlives the calling task however that ends. */
  public BatchId shareCopy(VectorSchemaRoot root) {
    try (UnloadedBatch batch = new UnloadedBatch(root, null)) {
      return publish(batch, Set.of(), Scope.PROCESS, /* spills= */ null);
    }
  }

  /**
   * Shares {@code whole} in place, as one more extent after the root's buffers, which may be slices
   * of it. The caller closes all of them, and writes to none.
   */
  public BatchId shareWithin(
      ArrowBuf whole,
      VectorSchemaRoot root,
      @Nullable DictionaryProvider dictionaries,
      Scope scope) {
    try (UnloadedBatch batch = new UnloadedBatch(root, dictionaries)) {
      ObjectId object =
          publish(
              batch,
              Stream.concat(batch.buffers().stream(), Stream.of(whole)).toList(),
              HeapAllocation.under(whole).map(Set::of).orElse(Set.of()),
              scope,
              spillable);
      scope.onFailure(object, () -> leases.release(object));
      return new BatchId(object, root.getRowCount(), whole.capacity(), /* onDevice= */ false);
    }
  }

  /** The caller closes the view, or leaves it to its task. */
  public View open(BatchId id, BufferAllocator allocator, Columns columns) {
    Scope scope = scope();
    try (Lease lease = leases.take(id.object())) {
      BatchLayout layout = BatchLayout.fromBytes(lease.contents().description());
      return load(
          lease, layout, layout.withDictionaries(columns.in(layout.schema())), allocator, scope);
    }
  }

  /** A view that has all of the batch's dictionaries, and no column. */
  public View openDictionaries(BatchId id, BufferAllocator allocator) {
    Scope scope = scope();
    try (Lease lease = leases.take(id.object())) {
      BatchLayout layout = BatchLayout.fromBytes(lease.contents().description());
      return load(lease, layout, layout.dictionaryColumns(), allocator, scope);
    }
  }

  public HandleCounts handleCounts() {
    return handleCounts;
  }

  /** From now on, what jobs share on the host can move to disk while it is idle. */
  public void spillTo(SpillableObjects objects) {
    spillable = objects;
  }

  public void listDeviceSharesIn(Listing listing) {
    deviceShares = listing;
  }

  /** Where a batch that is shared from the GPU goes, unless Weft shared it for its own ends. */
  public Optional<Listing> deviceShares() {
    return Optional.ofNullable(deviceShares);
  }

  public void release(BatchId id) {
    leases.release(id.object());
  }

  @Override
  public void close() {
    CURRENT.compareAndSet(this, null);
  }

  private BatchId publish(
      UnloadedBatch batch,
      Set<HeapAllocation> adopted,
      Scope scope,
      @Nullable SpillableObjects spills) {
    return new BatchId(
        publish(batch, batch.buffers(), adopted, scope, spills),
        batch.layout().rowCount(),
        batch.sizeInBytes(),
        /* onDevice= */ false);
  }

  private ObjectId publish(
      UnloadedBatch batch,
      List<ArrowBuf> buffers,
      Set<HeapAllocation> adopted,
      Scope scope,
      @Nullable SpillableObjects spills) {
    byte[] description = batch.layout().toBytes();
    Placement placement = Placement.of(buffers, adopted, heap, memory()::allocateBlock);
    return publish(new Contents(description, placement.extents()), placement.free(), scope, spills);
  }

  /** Once it is freed, {@code scope} forgets whatever it holds under the object's id. */
  ObjectId publish(
      Contents contents, Runnable free, Scope scope, @Nullable SpillableObjects spills) {
    AtomicReference<@Nullable ObjectId> published = new AtomicReference<>();
    Runnable ended =
        () -> {
          scope.forget(requireNonNull(published.get()));
          handleCounts.end(requireNonNull(published.get()));
        };
    ObjectId object =
        spills != null
            ? spills.publish(contents, free, ended)
            : leases.publish(
                contents,
                () -> {
                  free.run();
                  ended.run();
                });
    published.set(object);
    return object;
  }

  private static View load(
      Lease lease,
      BatchLayout layout,
      List<Integer> columns,
      BufferAllocator allocator,
      Scope scope) {
    List<Extent> all = lease.contents().extents();
    List<Extent> extents = layout.buffersOf(columns).stream().map(all::get).toList();
    List<ArrowBuf> buffers = new ArrayList<>();
    try {
      boolean mapped = LeasedBuffers.open(lease, extents, allocator, buffers);
      return layout.load(columns, buffers, allocator).ownedBy(scope, mapped);
    } finally {
      buffers.forEach(ArrowBuf::close);
    }
  }

  /** Made on first use, so that applications that only shuffle never start Arrow. */
  private HeapAllocator memory() {
    HeapAllocator made = memory;
    return made != null ? made : makeMemory();
  }

  private synchronized HeapAllocator makeMemory() {
    if (memory == null) {
      memory = new HeapAllocator(heap, scopes);
    }
    return memory;
  }
}

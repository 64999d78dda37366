package io.weft.arrow;

import com.esotericsoftware.kryo.DefaultSerializer;
import com.esotericsoftware.kryo.serializers.JavaSerializer;
import io.weft.arrow.cdata.CData;
import io.weft.arrow.format.Columns;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.arrow.share.HandleCounts;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.ref.Reference;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.jspecify.annotations.Nullable;

/**
 * A small handle to an immutable Arrow batch in some process's heap. It travels by Java
 * serialization and by Kryo, and any task or the driver of the same application can open it.
 *
 * <p>The batch lives until {@link #release}, or until its process ends; it has no lineage. One that
 * a task shared is also released if Spark drops that task's result, or if no handle is left. Views
 * that are open by then stay valid. Handles are immutable and thread-safe, and equal if their batch
 * is.
 */
// So that Kryo, too, tells of a handle that leaves this process.
@DefaultSerializer(JavaSerializer.class)
public final class SharedBatch implements Serializable {
  /** The length of every {@link #toBytes descriptor}. */
  public static final int DESCRIPTOR_LENGTH = BatchId.DESCRIPTOR_LENGTH;

  private static final long serialVersionUID = 1L;

  private final String owner;
  private final long catalog;
  private final long sequence;
  private final int rowCount;
  private final long sizeInBytes;
  private final boolean onDevice;
  private transient HandleCounts.@Nullable Claim claim;

  private SharedBatch(BatchId id) {
    this.owner = id.object().owner().name();
    this.catalog = id.object().catalog();
    this.sequence = id.object().sequence();
    this.rowCount = id.rowCount();
    this.sizeInBytes = id.sizeInBytes();
    this.onDevice = id.onDevice();
    this.claim =
        Batches.find().flatMap(own -> own.handleCounts().localClaim(id.object())).orElse(null);
  }

  /**
   * The handle that {@link #toBytes} described.
   *
   * @throws IllegalArgumentException if these bytes are not a descriptor
   */
  public static SharedBatch fromBytes(byte[] descriptor) {
    return new SharedBatch(BatchId.fromBytes(descriptor));
  }

  /**
   * This handle as bytes, for a binary column or a team's all-gather. Valid in this application.
   */
  public byte[] toBytes() {
    stopFollowing();
    return id().toBytes();
  }

  /** The number of rows. */
  public int rowCount() {
    return rowCount;
  }

  /** The length of all its buffers together. */
  public long sizeInBytes() {
    return sizeInBytes;
  }

  /** Whether it was shared from a {@link DeviceBatch}, so that the host cannot open it. */
  public boolean isOnDevice() {
    return onDevice;
  }

  /** The id of the executor that holds the batch, or {@code driver}. */
  public String executorId() {
    return owner;
  }

  /** As {@link #open(BufferAllocator)}, with Weft's allocator. */
  public VectorSchemaRoot open() {
    return open(Batches.current().allocator());
  }

  /**
   * Opens a view: the owner's own pages where this process can map them, and otherwise a copy in
   * {@code allocator}. Either way it counts against that allocator's limit, and writes to it reach
   * no other view.
   *
   * <p>The caller closes the view. One that a task leaves open stays valid, and is freed once
   * nothing refers to its vectors or buffers. An address or an NIO buffer does not count as a
   * reference.
   *
   * @throws BatchUnavailableException if the batch was released or lost
   * @throws org.apache.arrow.memory.OutOfMemoryException if the allocator has no room for it
   * @throws IllegalStateException if it lies in device memory
   */
  public VectorSchemaRoot open(BufferAllocator allocator) {
    requireOnHost();
    return copyToHost(allocator);
  }

  /**
   * As {@link #open(BufferAllocator)}, also for a batch in device memory. This process needs no
   * GPU.
   */
  public VectorSchemaRoot copyToHost(BufferAllocator allocator) {
    return read(batches -> batches.open(id(), allocator, Columns.ALL));
  }

  /**
   * Opens the batch on this process's GPU: in place if it lies on that one, and otherwise as a copy
   * that all of this process's tasks use. From another GPU of the host, that is copied device to
   * device. Kernels must not write to it. The caller closes it, or else the end of its task does.
   *
   * @throws BatchUnavailableException if the batch was released or lost
   */
  public DeviceBatch openOnDevice() {
    return new DeviceBatch(read(batches -> batches.onDevice().open(id())));
  }

  /** As {@link #openColumns(BufferAllocator, String...)}, with Weft's allocator. */
  public VectorSchemaRoot openColumns(String... names) {
    return openColumns(Batches.current().allocator(), names);
  }

  /**
   * As {@link #open(BufferAllocator)}, with only these columns, in this order. No other is fetched.
   *
   * @throws IllegalArgumentException unless each name is that of exactly one column
   */
  public VectorSchemaRoot openColumns(BufferAllocator allocator, String... names) {
    requireOnHost();
    return read(batches -> batches.open(id(), allocator, Columns.named(List.of(names))));
  }

  /** As {@link #openDictionaries(BufferAllocator)}, with Weft's allocator. */
  public SharedDictionaries openDictionaries() {
    return openDictionaries(Batches.current().allocator());
  }

  /**
   * Opens views of the dictionaries that were shared with the batch. The caller closes them, as for
   * {@link #open(BufferAllocator)}.
   */
  public SharedDictionaries openDictionaries(BufferAllocator allocator) {
    return new SharedDictionaries(read(batches -> batches.openDictionaries(id(), allocator)));
  }

  /**
   * Exports a view, with its dictionaries, as a struct array of the Arrow C Data interface. Native
   * code then reads the same bytes. The consumer must call both structs' release callbacks; the
   * view lasts until then, also past the end of the task.
   *
   * @param array the address of an {@code ArrowArray} to fill
   * @param schema the address of an {@code ArrowSchema} to fill
   */
  public void exportTo(long array, long schema) {
    if (array == 0 || schema == 0) {
      throw new IllegalArgumentException("a struct's address is null");
    }
    BufferAllocator allocator = Batches.current().allocator();
    try (VectorSchemaRoot view = open(allocator);
        SharedDictionaries dictionaries = openDictionaries(allocator)) {
      CData.get().exportBatch(allocator, view, dictionaries, array, schema);
    }
  }

  /**
   * Ends the batch for every holder of a handle. Its memory is freed once the last view is closed.
   * Harmless if it is already released or lost.
   */
  public void release() {
    stopFollowing();
    Batches.find().ifPresent(batches -> batches.release(id()));
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof SharedBatch batch && id().equals(batch.id());
  }

  @Override
  public int hashCode() {
    return id().hashCode();
  }

  @Override
  public String toString() {
    return "shared batch " + sequence + " of executor " + owner + " (" + rowCount + " rows)";
  }

  private BatchId id() {
    return new BatchId(
        new ObjectId(new Rank(owner), catalog, sequence), rowCount, sizeInBytes, onDevice);
  }

  private void requireOnHost() {
    if (onDevice) {
      throw new IllegalStateException(
          this
              + " lies in device memory, which the host cannot read; use openOnDevice or copyToHost");
    }
  }

  private <T> T read(Function<Batches, T> opener) {
    try {
      return opener.apply(Batches.current());
    } catch (ObjectReleasedException e) {
      throw new BatchUnavailableException(
          BatchUnavailableException.Reason.RELEASED,
          this + " was released, by a job or because the task or job that shared it failed",
          e);
    } catch (PeerLostException | RegionGoneException e) {
      throw new BatchUnavailableException(
          BatchUnavailableException.Reason.LOST, this + " is lost: " + e.getMessage(), e);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private void stopFollowing() {
    if (claim != null) {
      claim.neverEnd();
    }
  }

  private void writeObject(ObjectOutputStream out) throws IOException {
    out.defaultWriteObject();
    Optional<ObjectId> sent =
        Optional.ofNullable(claim)
            .flatMap(
                own ->
                    Batches.find()
                        .flatMap(batches -> batches.handleCounts().send(id().object(), own)));
    out.writeLong(sent.map(ObjectId::sequence).orElse(0L));
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    ObjectId sent = new ObjectId(new Rank(owner), catalog, in.readLong());
    if (sent.sequence() != 0) {
      claim = Batches.find().flatMap(batches -> batches.handleCounts().receive(sent)).orElse(null);
    }
  }
}

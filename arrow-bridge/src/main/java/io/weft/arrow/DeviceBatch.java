package io.weft.arrow;

import io.weft.arrow.device.DeviceColumns;
import io.weft.arrow.format.Columns;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.arrow.share.DeviceBatches;
import io.weft.fabric.DeviceBuffer;
import io.weft.nativeloader.arrow.CDeviceArray;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * An Arrow batch in the memory of this process's GPU. It has no vectors, since the host cannot read
 * it: other libraries get it by {@link #exportTo}, and the host by {@link #copyToHost}.
 *
 * <p>Once a job has had its addresses, copying, sharing or freeing a batch first waits for all work
 * on the device, as {@code cudaFree} does, since kernels may still be using it.
 *
 * <p>The caller closes a batch. One that a task made or opened is closed when the task ends, at the
 * latest; after that, methods throw {@link IllegalStateException}. So does making one in a process
 * that has no GPU. Dictionary-encoded and view-typed columns are refused with {@link
 * IllegalArgumentException}, and a full device with Arrow's {@code OutOfMemoryException}.
 * Thread-safe.
 */
public final class DeviceBatch implements AutoCloseable {
  /** The size of an {@code ArrowDeviceArray} struct. */
  public static final int C_STRUCT_SIZE = CDeviceArray.SIZE;

  private final DeviceColumns.Use use;
  private final Scope scope;

  DeviceBatch(DeviceColumns.Use use) {
    this.use = use;
    this.scope = Batches.current().scope();
    scope.onEnd(this, this::close);
  }

  /** Copies a batch to the device, and leaves {@code root} as it is. */
  public static DeviceBatch upload(VectorSchemaRoot root) {
    return new DeviceBatch(service().upload(root));
  }

  /**
   * Takes over a struct array of the Arrow C Device Data interface, in place, once its sync event
   * has happened. Closing the batch releases it. Both structs are consumed, also if this throws.
   *
   * @param deviceArray the address of an {@code ArrowDeviceArray}
   * @param schema the address of its {@code ArrowSchema}
   * @throws IllegalArgumentException if it is on another device, or is a slice that does not start
   *     at 0
   */
  public static DeviceBatch importFrom(long deviceArray, long schema) {
    return new DeviceBatch(service().importFrom(deviceArray, schema));
  }

  /** The columns' names and types. */
  public Schema schema() {
    return use.columns().layout().schema();
  }

  /** The number of rows. */
  public int rowCount() {
    return use.columns().layout().rowCount();
  }

  /** The length of all its buffers together. */
  public long sizeInBytes() {
    return use.columns().sizeInBytes();
  }

  /**
   * A column's buffers for kernels, in Arrow's order, its children's after its own. An absent
   * validity buffer is empty. They end with this batch, and need no closing.
   *
   * @throws IllegalArgumentException unless the name is that of exactly one column
   */
  public List<DeviceBuffer> buffers(String column) {
    return List.copyOf(use.columns().buffersOf(Columns.named(List.of(column)).in(schema())));
  }

  /**
   * Fills an {@code ArrowDeviceArray} and an {@code ArrowSchema} at these addresses with a struct
   * array on the same memory. The consumer must wait for its sync event, and call both release
   * callbacks; the memory lasts until then, also past the end of the task.
   */
  public void exportTo(long deviceArray, long schema) {
    service().exportTo(use, deviceArray, schema);
  }

  /** A copy on the same device. */
  public DeviceBatch copy() {
    return new DeviceBatch(service().copy(use));
  }

  /** A copy in {@code allocator}. The caller closes it, or else the end of its task does. */
  public VectorSchemaRoot copyToHost(BufferAllocator allocator) {
    return use.columns().download(allocator, Batches.current().scope());
  }

  /**
   * Shares the batch with the whole application, as {@code Weft.share} shares a root, and closes
   * this. It stays in place if it lies in Weft's heap and has no export, and is otherwise copied
   * once, on the device. If this throws, the batch is still open.
   */
  public SharedBatch share() {
    BatchId id = service().share(use, Batches.current().scope());
    Batches.current().deviceShares().ifPresent(listing -> listing.add(id));
    close();
    return SharedBatch.fromBytes(id.toBytes());
  }

  /** Whether it was closed or shared. */
  public boolean isClosed() {
    return !use.isOpen();
  }

  /** Closing twice is harmless. */
  @Override
  public void close() {
    scope.forget(this);
    use.close();
  }

  private static DeviceBatches service() {
    return Batches.current().onDevice();
  }
}

package io.weft.arrow.share;

import io.weft.arrow.device.CDeviceExport;
import io.weft.arrow.device.CDeviceImport;
import io.weft.arrow.device.DeviceColumns;
import io.weft.arrow.device.DeviceCopies;
import io.weft.arrow.device.DeviceTypes;
import io.weft.arrow.format.UnloadedBatch;
import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.memory.HeapAllocation;
import io.weft.arrow.memory.Scope;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.share.SharedMemory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * One rank's Arrow batches on its GPU, and its access to shared ones from there. The caller closes
 * each use.
 */
public final class DeviceBatches {
  private final SharedMemory memory;
  private final Batches batches;

  DeviceBatches(SharedMemory memory, Batches batches) {
    this.memory = memory;
    this.batches = batches;
  }

  public DeviceColumns.Use upload(VectorSchemaRoot root) {
    LocalDevice device = device();
    DeviceTypes.requireSupported(root.getSchema().getFields());
    // Counted here, since a consumer would need a kernel for it.
    try (UnloadedBatch batch = new UnloadedBatch(root, null, /* countNulls= */ true)) {
      DeviceTypes.requireSupported(batch.layout().schema().getFields());
      return DeviceColumns.allocate(
          batch.layout(),
          device,
          (number, target) -> {
            ArrowBuf source = batch.buffers().get(number);
            ExactBuffers.inPieces(source, source.readerIndex(), target.size(), target::upload);
            return CompletableFuture.completedFuture(null);
          });
    }
  }

  public DeviceColumns.Use importFrom(long array, long schema) {
    return CDeviceImport.take(this::deviceAt, batches.scratch(), array, schema);
  }

  public void exportTo(DeviceColumns.Use source, long array, long schema) {
    if (array == 0 || schema == 0) {
      throw new IllegalArgumentException("a struct's address is null");
    }
    CDeviceExport.export(source.columns(), batches.scratch(), array, schema);
  }

  public DeviceColumns.Use copy(DeviceColumns.Use source) {
    DeviceColumns columns = source.columns();
    DeviceSpan.awaitKernels(columns.buffers());
    return DeviceColumns.allocate(
        columns.layout(),
        columns.device(),
        (number, target) -> columns.buffers().get(number).startCopyTo(target));
  }

  /** The caller closes {@code source} next. The batch is released if {@code scope} fails. */
  public BatchId share(DeviceColumns.Use source, Scope scope) {
    return share(source, List.of(), scope);
  }

  /**
   * As above, with buffers of the host's heap as further extents. The caller closes them, and
   * writes to none.
   */
  public BatchId share(DeviceColumns.Use source, List<ArrowBuf> onHost, Scope scope) {
    DeviceColumns columns = source.columns();
    DeviceSpan.awaitKernels(columns.buffers());
    // Through an export, a job could go on changing a shared batch.
    DeviceColumns.Use kept =
        columns.extents().isPresent() && columns.hasOneUse() ? columns.retain() : copy(source);
    List<Extent> extents = new ArrayList<>(kept.columns().extents().orElseThrow());
    List<Runnable> frees = new ArrayList<>(List.of(kept::close));
    for (ArrowBuf buffer : onHost) {
      HeapAllocation allocation = HeapAllocation.under(buffer).orElseThrow();
      extents.add(allocation.extentOf(buffer));
      frees.add(allocation.keep());
    }
    ObjectId object =
        batches.publish(
            new Contents(columns.layout().toBytes(), extents),
            () -> frees.forEach(Runnable::run),
            scope,
            /* spills= */ null);
    scope.onFailure(object, () -> memory.leases().release(object));
    return new BatchId(
        object, columns.layout().rowCount(), columns.sizeInBytes(), /* onDevice= */ true);
  }

  /** On the calling thread's GPU. */
  public DeviceColumns.Use open(BatchId id) {
    return new DeviceCopies(memory, device()).open(id.object());
  }

  /** The calling thread's. */
  public LocalDevice device() {
    return memory.fabric().gpu().orElseThrow(LocalDevice::absent);
  }

  /**
   * Whether the calling thread has a GPU that other processes can use too. One that they cannot
   * stays unopened.
   */
  public boolean servesOtherProcesses() {
    return memory.fabric().assignedGpu().filter(gpu -> !gpu.memory().isExclusive()).isPresent()
        && memory.fabric().gpu().isPresent();
  }

  private LocalDevice deviceAt(long ordinal) {
    return memory.fabric().gpus().stream()
        .filter(gpu -> gpu.ordinal() == ordinal)
        .findAny()
        .orElseGet(this::device);
  }
}

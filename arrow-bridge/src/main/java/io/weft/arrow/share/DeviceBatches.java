package io.weft.arrow.share;

import io.weft.arrow.device.CDeviceExport;
import io.weft.arrow.device.CDeviceImport;
import io.weft.arrow.device.DeviceColumns;
import io.weft.arrow.device.DeviceCopies;
import io.weft.arrow.device.DeviceTypes;
import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.format.UnloadedBatch;
import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.memory.Scope;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.DeviceWindow;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Fabric;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * One rank's Arrow batches on its GPU, and its access to shared ones from there. The caller closes
 * each use.
 */
public final class DeviceBatches {
  private final Fabric fabric;
  private final Leases leases;
  private final Batches batches;
  private final DeviceCopies copies = new DeviceCopies();

  DeviceBatches(Fabric fabric, Leases leases, Batches batches) {
    this.fabric = fabric;
    this.leases = leases;
    this.batches = batches;
    fabric.addDeviceEvictor(Heap.Cost.COPY, copies::dropUnused);
    fabric.onUpkeep(copies::dropIdle);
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
    return CDeviceImport.take(this::device, batches.scratch(), array, schema);
  }

  public void exportTo(DeviceColumns.Use source, long array, long schema) {
    if (array == 0 || schema == 0) {
      throw new IllegalArgumentException("a struct's address is null");
    }
    CDeviceExport.export(source.columns(), device(), batches.scratch(), array, schema);
  }

  public DeviceColumns.Use copy(DeviceColumns.Use source) {
    DeviceColumns columns = source.columns();
    DeviceSpan.awaitKernels(columns.buffers());
    return DeviceColumns.allocate(
        columns.layout(),
        device(),
        (number, target) -> columns.buffers().get(number).startCopyTo(target));
  }

  /** The caller closes {@code source} next. The batch is released if {@code scope} fails. */
  public BatchId share(DeviceColumns.Use source, Scope scope) {
    DeviceColumns columns = source.columns();
    DeviceSpan.awaitKernels(columns.buffers());
    // Through an export, a job could go on changing a shared batch.
    DeviceColumns.Use kept =
        columns.extents().isPresent() && columns.hasOneUse() ? columns.retain() : copy(source);

    ObjectId object =
        batches.publish(
            new Contents(columns.layout().toBytes(), kept.columns().extents().orElseThrow()),
            kept::close,
            scope,
            /* spills= */ null);
    scope.onFailure(object, () -> leases.release(object));
    return new BatchId(
        object, columns.layout().rowCount(), columns.sizeInBytes(), /* onDevice= */ true);
  }

  /** In place if it lies on this process's GPU, and otherwise this process's one copy. */
  public DeviceColumns.Use open(BatchId id) {
    LocalDevice device = device();
    try (Lease lease = leases.take(id.object())) {
      BatchLayout layout = BatchLayout.fromBytes(lease.contents().description());
      DeviceTypes.requireSupported(layout.schema().getFields());
      List<Extent> extents = lease.contents().extents();
      // A device batch is one block.
      Optional<Window> region =
          extents.stream().filter(extent -> extent.length() > 0).findFirst().map(lease::regionOf);
      if (region.orElse(null) instanceof DeviceWindow memory && memory.isOnOwnGpu()) {
        DeviceSpan whole = new DeviceSpan(memory.part(0, memory.size(), lease.retain()::close));
        return DeviceColumns.over(
            layout,
            extents.stream().map(extent -> whole.slice(extent.offset(), extent.length())).toList(),
            whole::close);
      }
      return copies.open(id.object(), () -> fetch(lease, layout, device));
    }
  }

  private static DeviceColumns.Use fetch(Lease lease, BatchLayout layout, LocalDevice device) {
    DeviceColumns.Use copy =
        DeviceColumns.allocate(
            layout,
            device,
            (number, target) -> {
              Extent extent = lease.contents().extents().get(number);
              return target.getFrom(lease.regionOf(extent), extent.offset());
            });
    try {
      lease.verifyReads();
      return copy;
    } catch (RuntimeException e) {
      copy.close();
      throw e;
    }
  }

  private LocalDevice device() {
    return fabric.gpu().orElseThrow(LocalDevice::absent);
  }
}

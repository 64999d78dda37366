package io.weft.spark.python;

import io.weft.arrow.device.DeviceColumns;
import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.format.Columns;
import io.weft.arrow.format.UnloadedBatch;
import io.weft.arrow.memory.LeasedBuffers;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.share.SharedMemory;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.VectorSchemaRoot;

/** Lets Python read shared batches and this process's own. The caller closes each. */
final class BufferExporter {
  private final SharedMemory memory;
  private final Batches batches;
  private final FetchedCopies copies;

  BufferExporter(SharedMemory memory, Batches batches, FetchedCopies copies) {
    this.batches = batches;
    this.memory = memory;
    this.copies = copies;
  }

  /** On the host, wherever the batch lies. */
  ExportedBuffers export(BatchId id, Columns columns) {
    return fill(
        exported -> {
          try (Lease original = memory.leases().take(id.object())) {
            Optional<Lease> copy =
                isMappable(original) || memory.fabric().memoryDomain().isEmpty()
                    ? Optional.empty()
                    : copies.lease(id, original);
            copy.ifPresent(lease -> exported.onEnd(lease::close));
            describe(copy.orElse(original), columns, exported);
          }
        });
  }

  /** A copy of the columns on a GPU, of a value that also has a part on the host. */
  ExportedBuffers download(BatchId id) {
    return fill(
        exported -> {
          try (Lease lease = memory.leases().take(id.object())) {
            BatchLayout layout = BatchLayout.fromBytes(lease.contents().description());
            addCopies(
                lease,
                describe(layout, Columns.ALL, exported).stream()
                    .map(lease.contents().extents()::get)
                    .toList(),
                exported);
          }
        });
  }

  /** Closes the lease, which the result retains. Empty unless Python can map the object. */
  Optional<ExportedBuffers> exportInPlace(Lease lease) {
    try (lease) {
      return isMappable(lease)
          ? Optional.of(fill(exported -> describe(lease, Columns.ALL, exported)))
          : Optional.empty();
    }
  }

  /** Closes the root, whose buffers the result keeps. */
  ExportedBuffers export(VectorSchemaRoot root) {
    try (root) {
      return fill(
          exported -> {
            UnloadedBatch batch = new UnloadedBatch(root, null);
            exported.onEnd(batch::close);
            for (int number : describe(batch.layout(), Columns.ALL, exported)) {
              exported.add(batch.buffers().get(number), memory.fabric().self());
            }
          });
    }
  }

  /** Takes over the use. */
  ExportedBuffers exportOnDevice(DeviceColumns.Use use) {
    return fill(
        exported -> {
          exported.onEnd(use::close);
          exported.description.put("onDevice", true);
          describe(use.columns().layout(), Columns.ALL, exported)
              .forEach(number -> exported.add(use.columns().buffers().get(number)));
        });
  }

  private void describe(Lease lease, Columns columns, ExportedBuffers exported) {
    BatchLayout layout = BatchLayout.fromBytes(lease.contents().description());
    List<Extent> all = lease.contents().extents();
    List<Integer> numbers =
        ExportedBuffers.isPythons(layout, lease.contents())
            ? List.of(all.size() - 1)
            : describe(layout, columns, exported);
    List<Extent> extents = numbers.stream().map(all::get).toList();
    if (isMappable(lease)) {
      exported.onEnd(lease.retain()::close);
      for (Extent extent : extents) {
        if (extent.length() == 0) {
          exported.addPiece(0);
        } else {
          exported.add(lease.fileOf(extent).orElseThrow(), extent);
        }
      }
    } else {
      addCopies(lease, extents, exported);
    }
  }

  private void addCopies(Lease lease, List<Extent> extents, ExportedBuffers exported) {
    List<ArrowBuf> buffers = new ArrayList<>();
    exported.onEnd(() -> buffers.forEach(ArrowBuf::close));
    LeasedBuffers.open(lease, extents, batches.scratch(), buffers);
    buffers.forEach(buffer -> exported.add(buffer, memory.fabric().self()));
  }

  private static List<Integer> describe(
      BatchLayout layout, Columns columns, ExportedBuffers exported) {
    return new ColumnTrees(layout).describe(columns.in(layout.schema()), exported.description);
  }

  private static boolean isMappable(Lease lease) {
    return ExportedBuffers.withoutRepeats(lease.contents()).extents().stream()
        .allMatch(extent -> extent.length() == 0 || lease.fileOf(extent).isPresent());
  }

  private static ExportedBuffers fill(Consumer<ExportedBuffers> filler) {
    ExportedBuffers exported = new ExportedBuffers();
    try {
      filler.accept(exported);
      return exported;
    } catch (RuntimeException | Error e) {
      exported.close();
      throw e;
    }
  }
}

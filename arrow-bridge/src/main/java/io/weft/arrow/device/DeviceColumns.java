package io.weft.arrow.device;

import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.format.View;
import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.memory.Scope;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.memory.Transfer;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;

/** A batch's layout and its buffers on the device. It is freed when its last use has ended. */
public final class DeviceColumns {
  /** One holder's claim. Closing twice is harmless. */
  public final class Use implements AutoCloseable {
    private final AtomicBoolean open = new AtomicBoolean(true);

    private Use() {}

    public boolean isOpen() {
      return open.get();
    }

    /** Throws once this is closed. */
    public DeviceColumns columns() {
      if (!open.get()) {
        throw closed();
      }
      return DeviceColumns.this;
    }

    @Override
    public void close() {
      if (open.getAndSet(false) && uses.decrementAndGet() == 0) {
        free.run();
      }
    }
  }

  private final BatchLayout layout;
  private final LocalDevice device;
  private final List<DeviceSpan> buffers;
  private final Optional<List<Extent>> extents;
  private final Runnable free;
  private final AtomicInteger uses = new AtomicInteger(1);

  private DeviceColumns(
      BatchLayout layout,
      LocalDevice device,
      List<DeviceSpan> buffers,
      Optional<List<Extent>> extents,
      Runnable free) {
    this.device = device;
    this.layout = layout;
    this.buffers = buffers;
    this.extents = extents;
    this.free = free;
  }

  /** On memory that is not in this rank's heap. */
  public static Use over(
      BatchLayout layout, LocalDevice device, List<DeviceSpan> buffers, Runnable free) {
    return new DeviceColumns(layout, device, buffers, Optional.empty(), free).new Use();
  }

  /**
   * In one block of the heap. {@code filler} gets each buffer that is not empty, and its number.
   */
  public static Use allocate(
      BatchLayout layout,
      LocalDevice device,
      BiFunction<Integer, DeviceSpan, CompletableFuture<Void>> filler) {
    List<Long> lengths = layout.bufferLengths();
    long size = lengths.stream().mapToLong(Heap::alignOnDevice).sum();
    LocalDevice.Allocation memory;
    try {
      memory = device.allocateBlock(size);
    } catch (HeapFullException full) {
      throw new OutOfMemoryException(full.explain(size));
    }
    List<DeviceSpan> buffers = new ArrayList<>();
    List<Extent> extents = new ArrayList<>();
    long position = 0;
    for (long length : lengths) {
      buffers.add(memory.buffer().slice(position, length));
      extents.add(length == 0 ? Extent.EMPTY : Extent.in(memory.block(), position, length));
      position += Heap.alignOnDevice(length);
    }
    Use use =
        new DeviceColumns(layout, device, buffers, Optional.of(extents), memory.buffer()::close)
        .new Use();
    try {
      Transfer.await(
          CompletableFuture.allOf(
              IntStream.range(0, buffers.size())
                  .filter(number -> lengths.get(number) > 0)
                  .mapToObj(number -> filler.apply(number, buffers.get(number)))
                  .toArray(CompletableFuture<?>[]::new)));
      return use;
    } catch (RuntimeException | Error e) {
      use.close();
      throw e;
    }
  }

  public BatchLayout layout() {
    return layout;
  }

  public LocalDevice device() {
    return device;
  }

  public List<DeviceSpan> buffers() {
    return buffers;
  }

  public List<DeviceSpan> buffersOf(List<Integer> columns) {
    return layout.buffersOf(columns).stream().map(buffers::get).toList();
  }

  public long sizeInBytes() {
    return buffers.stream().mapToLong(DeviceSpan::size).sum();
  }

  public Use retain() {
    if (uses.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
      throw closed();
    }
    return new Use();
  }

  public boolean hasOneUse() {
    return uses.get() == 1;
  }

  /** Empty unless it lies in this rank's heap. */
  public Optional<List<Extent>> extents() {
    return extents;
  }

  /** The caller closes the view, or else the end of {@code scope} does. */
  public View download(BufferAllocator allocator, Scope scope) {
    DeviceSpan.awaitKernels(buffers);
    List<ArrowBuf> copies = new ArrayList<>();
    try {
      for (DeviceSpan buffer : buffers) {
        ArrowBuf copy = ExactBuffers.allocate(allocator, buffer.size());
        copies.add(copy);
        ExactBuffers.inPieces(copy, 0, buffer.size(), buffer::download);
      }
      return layout
          .load(Columns.ALL.in(layout.schema()), copies, allocator)
          .ownedBy(scope, /* mapped= */ false);
    } finally {
      copies.forEach(ArrowBuf::close);
    }
  }

  /** As {@link BatchStreams#write}. */
  public void writeTo(OutputStream out) throws IOException {
    DeviceSpan.awaitKernels(buffers);
    BatchStreams.writeLayout(layout, out);
    for (DeviceSpan buffer : buffers) {
      buffer.drain(
          (position, piece) -> {
            byte[] bytes = new byte[piece.remaining()];
            piece.get(piece.position(), bytes);
            try {
              out.write(bytes);
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          });
      out.write(new byte[BatchStreams.padding(buffer.size())]);
    }
  }

  /** As {@link BatchStreams#read}. */
  public static Use readFrom(InputStream stream, LocalDevice device) throws IOException {
    DataInputStream in = new DataInputStream(stream);
    BatchLayout layout = BatchStreams.readLayout(in);
    DeviceTypes.requireSupported(layout.schema().getFields());
    return allocate(
        layout,
        device,
        (number, target) -> {
          target.fill(
              (position, piece) -> {
                byte[] bytes = new byte[piece.remaining()];
                try {
                  in.readFully(bytes);
                  in.skipNBytes(BatchStreams.padding(bytes.length));
                } catch (IOException e) {
                  throw new UncheckedIOException(e);
                }
                piece.put(piece.position(), bytes);
              });
          return CompletableFuture.completedFuture(null);
        });
  }

  private static IllegalStateException closed() {
    return new IllegalStateException("the device batch is closed");
  }
}

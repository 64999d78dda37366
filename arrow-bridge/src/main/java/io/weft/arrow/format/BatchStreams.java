package io.weft.arrow.format;

import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.memory.ForeignBuffers;
import io.weft.arrow.memory.LeasedBuffers;
import io.weft.arrow.memory.Scope;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * A batch as a run of bytes. Batches concatenate, a reader can skip columns, and since each part is
 * padded to a multiple of 8, one that lies in a heap can be read in place.
 *
 * <pre>
 * | layout's length: 4 | layout | each buffer's bytes ... |
 * </pre>
 */
public final class BatchStreams {
  private static final int PIECE = 64 << 10;
  private static final byte[] ZEROS = new byte[Long.BYTES];

  private record Header(BatchLayout layout, long length) {
    static Header read(DataInputStream in) throws IOException {
      byte[] layout = Wire.readBytes(in);
      long length = (long) Integer.BYTES + layout.length;
      in.skipNBytes(padding(length));
      return new Header(BatchLayout.fromBytes(layout), length + padding(length));
    }

    View loadAll(List<ArrowBuf> buffers, BufferAllocator allocator) {
      List<Integer> all = new ArrayList<>(Columns.ALL.in(layout.schema()));
      all.addAll(layout.dictionaryColumns());
      return layout.load(all, buffers, allocator);
    }
  }

  private BatchStreams() {}

  /** How many bytes {@link #write} writes. */
  public static long length(VectorSchemaRoot root) {
    try (UnloadedBatch batch = new UnloadedBatch(root, null)) {
      return LongStream.concat(
              LongStream.of(Integer.BYTES + batch.layout().toBytes().length),
              batch.buffers().stream().mapToLong(ArrowBuf::readableBytes))
          .map(length -> length + padding(length))
          .sum();
    }
  }

  /** Leaves {@code root} as it is. */
  public static void write(VectorSchemaRoot root, OutputStream out) throws IOException {
    try (UnloadedBatch batch = new UnloadedBatch(root, null)) {
      writeLayout(batch.layout(), out);
      byte[] piece = new byte[(int) Math.min(PIECE, batch.sizeInBytes())];
      for (ArrowBuf buffer : batch.buffers()) {
        for (long at = buffer.readerIndex(); at < buffer.writerIndex(); at += piece.length) {
          int length = (int) Math.min(piece.length, buffer.writerIndex() - at);
          buffer.getBytes(at, piece, 0, length);
          out.write(piece, 0, length);
        }
        out.write(ZEROS, 0, padding(buffer.readableBytes()));
      }
    }
  }

  /** What comes before a batch's buffers. */
  public static void writeLayout(BatchLayout layout, OutputStream out) throws IOException {
    byte[] bytes = layout.toBytes();
    Wire.writeBytes(bytes, new DataOutputStream(out));
    out.write(ZEROS, 0, padding(Integer.BYTES + bytes.length));
  }

  public static BatchLayout readLayout(DataInputStream in) throws IOException {
    return Header.read(in).layout();
  }

  /** Reads exactly one batch. The caller closes it, or leaves it to {@code scope}. */
  public static View read(
      InputStream stream, Columns columns, BufferAllocator allocator, Scope scope)
      throws IOException {
    DataInputStream in = new DataInputStream(stream);
    BatchLayout layout = readLayout(in);
    List<Integer> chosen = layout.withDictionaries(columns.in(layout.schema()));
    List<Integer> needed = layout.buffersOf(chosen);
    List<Long> lengths = layout.bufferLengths();
    Set<Integer> isNeeded = new HashSet<>(needed);
    byte[] piece =
        new byte[(int) Math.min(PIECE, lengths.stream().mapToLong(Long::longValue).sum())];
    Map<Integer, ArrowBuf> buffers = new HashMap<>();
    try {
      for (int number = 0; number < lengths.size(); number++) {
        long length = lengths.get(number);
        if (isNeeded.contains(number)) {
          ArrowBuf buffer = ExactBuffers.allocate(allocator, length);
          buffers.put(number, buffer);
          fill(buffer, in, piece);
        } else {
          in.skipNBytes(length);
        }
        in.skipNBytes(padding(length));
      }
      return layout
          .load(chosen, needed.stream().map(buffers::get).toList(), allocator)
          .ownedBy(scope, /* mapped= */ false);
    } finally {
      buffers.values().forEach(ArrowBuf::close);
    }
  }

  /**
   * A view of the batch that fills a leased object's one extent; empty if that cannot be mapped.
   *
   * @param start a stream of the same bytes, for the layout
   */
  public static Optional<View> map(
      Lease lease, InputStream start, BufferAllocator allocator, Scope scope) throws IOException {
    Header header = Header.read(new DataInputStream(start));
    Extent whole = lease.contents().extents().get(0);
    List<Extent> extents = new ArrayList<>();
    long position = header.length();
    for (long length : header.layout().bufferLengths()) {
      extents.add(whole.slice(position, length));
      position += length + padding(length);
    }
    List<ArrowBuf> buffers = new ArrayList<>();
    try {
      return LeasedBuffers.map(lease, extents, allocator, buffers)
          ? Optional.of(header.loadAll(buffers, allocator).ownedBy(scope, /* mapped= */ true))
          : Optional.empty();
    } finally {
      buffers.forEach(ArrowBuf::close);
    }
  }

  /**
   * A copy-on-write view of the batch that fills a file, which may be deleted afterwards. Only the
   * garbage collector unmaps it, so {@code mappings} hears of each.
   *
   * @return empty if a buffer is too long for Java to map
   */
  public static Optional<View> map(
      Path file, BufferAllocator allocator, Scope scope, Consumer<ByteBuffer> mappings)
      throws IOException {
    List<ArrowBuf> buffers = new ArrayList<>();
    try (FileChannel channel =
        FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      Header header = Header.read(new DataInputStream(Channels.newInputStream(channel)));
      ByteBuffer window = ByteBuffer.allocateDirect(0);
      long windowStart = 0;
      long position = header.length();
      for (long length : header.layout().bufferLengths()) {
        if (length > Integer.MAX_VALUE) {
          return Optional.empty();
        }
        if (position + length > windowStart + window.capacity()) {
          windowStart = position;
          window =
              channel.map(
                  FileChannel.MapMode.PRIVATE,
                  position,
                  Math.min(Integer.MAX_VALUE, channel.size() - position));
          mappings.accept(window);
        }
        buffers.add(sliceOf(window, position - windowStart, length, allocator));
        position += length + padding(length);
      }
      return Optional.of(header.loadAll(buffers, allocator).ownedBy(scope, /* mapped= */ true));
    } finally {
      buffers.forEach(ArrowBuf::close);
    }
  }

  @SuppressWarnings("ReachabilityFenceUsage") // the lambda is what keeps the mapping
  private static ArrowBuf sliceOf(
      ByteBuffer mapping, long offset, long length, BufferAllocator allocator) {
    return length == 0
        ? allocator.getEmpty()
        : ForeignBuffers.wrap(
            MemoryUtil.getByteBufferAddress(mapping) + offset,
            length,
            allocator,
            () -> Reference.reachabilityFence(mapping));
  }

  private static void fill(ArrowBuf buffer, DataInputStream in, byte[] piece) throws IOException {
    for (long at = 0; at < buffer.capacity(); at += piece.length) {
      int length = (int) Math.min(piece.length, buffer.capacity() - at);
      in.readFully(piece, 0, length);
      buffer.setBytes(at, piece, 0, length);
    }
  }

  /** What follows a buffer of this length. */
  public static int padding(long length) {
    return (int) (-length & (Long.BYTES - 1));
  }
}

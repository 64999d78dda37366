package io.weft.arrow.format;

import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.memory.Scope;
import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * A batch in a stream of bytes. Batches concatenate, and a reader can skip columns.
 *
 * <pre>
 * | layout's length: 4 | layout | each buffer's bytes ... |
 * </pre>
 */
public final class BatchStreams {
  private static final int PIECE = 64 << 10;

  private BatchStreams() {}

  /** Leaves {@code root} as it is. */
  public static void write(VectorSchemaRoot root, OutputStream out) throws IOException {
    try (UnloadedBatch batch = new UnloadedBatch(root, null)) {
      Wire.writeBytes(batch.layout().toBytes(), new DataOutputStream(out));
      byte[] piece = new byte[(int) Math.min(PIECE, batch.sizeInBytes())];
      for (ArrowBuf buffer : batch.buffers()) {
        for (long at = buffer.readerIndex(); at < buffer.writerIndex(); at += piece.length) {
          int length = (int) Math.min(piece.length, buffer.writerIndex() - at);
          buffer.getBytes(at, piece, 0, length);
          out.write(piece, 0, length);
        }
      }
    }
  }

  /** Reads exactly one batch. The caller closes it, or else the end of {@code scope} does. */
  public static View read(
      InputStream stream, Columns columns, BufferAllocator allocator, Scope scope)
      throws IOException {
    DataInputStream in = new DataInputStream(stream);
    BatchLayout layout = BatchLayout.fromBytes(Wire.readBytes(in));
    List<Integer> chosen = columns.in(layout.schema());
    List<Integer> needed = layout.buffersOf(chosen);
    List<Long> lengths = layout.bufferLengths();
    Set<Integer> isNeeded = new HashSet<>(needed);
    byte[] piece =
        new byte[(int) Math.min(PIECE, lengths.stream().mapToLong(Long::longValue).sum())];
    Map<Integer, ArrowBuf> buffers = new HashMap<>();
    try {
      for (int number = 0; number < lengths.size(); number++) {
        if (isNeeded.contains(number)) {
          ArrowBuf buffer = ExactBuffers.allocate(allocator, lengths.get(number));
          buffers.put(number, buffer);
          fill(buffer, in, piece);
        } else {
          in.skipNBytes(lengths.get(number));
        }
      }
      return layout.load(chosen, needed.stream().map(buffers::get).toList(), allocator, scope);
    } finally {
      buffers.values().forEach(ArrowBuf::close);
    }
  }

  private static void fill(ArrowBuf buffer, DataInputStream in, byte[] piece) throws IOException {
    for (long at = 0; at < buffer.capacity(); at += piece.length) {
      int length = (int) Math.min(piece.length, buffer.capacity() - at);
      in.readFully(piece, 0, length);
      buffer.setBytes(at, piece, 0, length);
    }
  }
}

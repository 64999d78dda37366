package io.weft.arrow.format;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.ReferenceManager;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.vector.FieldVector;

/**
 * Arrow's format gives a list or a string of no values one offset. Its Java library leaves that
 * out, and native readers then run off the buffer.
 */
final class FirstOffsets {
  private static final Set<String> NARROW = Set.of("Utf8", "Binary", "List", "Map");
  private static final Set<String> WIDE = Set.of("LargeUtf8", "LargeBinary", "LargeList");
  private static final ByteBuffer ZERO = ByteBuffer.allocateDirect(Long.BYTES);

  private FirstOffsets() {}

  /** Replaces each empty offsets buffer among those that {@code vector} was unloaded to. */
  static void supply(FieldVector vector, List<ArrowBuf> buffers) {
    if (buffers.stream().anyMatch(buffer -> buffer.readableBytes() == 0)) {
      supply(vector, buffers, 0);
    }
  }

  static boolean isOne(ArrowBuf buffer) {
    return buffer.memoryAddress() == MemoryUtil.getByteBufferAddress(ZERO);
  }

  private static int supply(FieldVector vector, List<ArrowBuf> buffers, int first) {
    String type = vector.getField().getType().getTypeID().name();
    int width = NARROW.contains(type) ? Integer.BYTES : WIDE.contains(type) ? Long.BYTES : 0;
    // The offsets follow the validity bits.
    if (width > 0 && buffers.get(first + 1).readableBytes() == 0) {
      long address = MemoryUtil.getByteBufferAddress(ZERO);
      buffers.set(
          first + 1, new ArrowBuf(ReferenceManager.NO_OP, null, width, address).writerIndex(width));
    }
    int next = first + vector.getFieldBuffers().size();
    for (FieldVector child : vector.getChildrenFromFields()) {
      next = supply(child, buffers, next);
    }
    return next;
  }
}

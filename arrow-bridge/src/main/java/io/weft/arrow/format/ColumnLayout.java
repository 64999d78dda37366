package io.weft.arrow.format;

import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.util.List;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;

/**
 * One column with all its children, as Arrow's unloader gives it.
 *
 * @param variadicCounts how many data buffers each view-typed vector in it has
 */
public record ColumnLayout(
    List<ArrowFieldNode> nodes, List<Long> bufferLengths, List<Long> variadicCounts) {
  int valueCount() {
    return nodes.get(0).getLength();
  }

  void writeTo(DataOutput out) throws IOException {
    out.writeInt(nodes.size());
    for (ArrowFieldNode node : nodes) {
      out.writeInt(node.getLength());
      out.writeInt(node.getNullCount());
    }
    writeLongs(bufferLengths, out);
    writeLongs(variadicCounts, out);
  }

  static ColumnLayout readFrom(DataInputStream in) throws IOException {
    return new ColumnLayout(
        Wire.readList(in, node -> new ArrowFieldNode(node.readInt(), node.readInt())),
        Wire.readList(in, DataInputStream::readLong),
        Wire.readList(in, DataInputStream::readLong));
  }

  /** Retains {@code buffers}; the caller closes the result. */
  ArrowRecordBatch toRecordBatch(List<ArrowBuf> buffers) {
    // Spark 3.5's Arrow has no view types, and lacks the longer constructor.
    return variadicCounts.isEmpty()
        ? new ArrowRecordBatch(valueCount(), nodes, buffers)
        : new ArrowRecordBatch(
            valueCount(),
            nodes,
            buffers,
            org.apache.arrow.vector.compression.NoCompressionCodec.DEFAULT_BODY_COMPRESSION,
            variadicCounts,
            /* alignBuffers= */ true);
  }

  private static void writeLongs(List<Long> values, DataOutput out) throws IOException {
    out.writeInt(values.size());
    for (long value : values) {
      out.writeLong(value);
    }
  }
}

package io.weft.spark.share.table;

import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.rank.Wire;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * One batch in a partition's cached block.
 *
 * <pre>
 * | in the heap: 1 | Arrow bytes: 8 | rows: 4 | CRC-32C of its buffers: 4 | the batch's descriptor, or else the batch itself |
 * </pre>
 */
final class BlockEntry {
  private static final int ROWS = 1 + Long.BYTES;
  private static final int CHECKSUM = ROWS + Integer.BYTES;
  private static final int HEADER = CHECKSUM + Integer.BYTES;

  private BlockEntry() {}

  static byte[] inHeap(BatchId id, int checksum) {
    return Wire.encode(
        out -> {
          out.writeBoolean(true);
          out.writeLong(id.sizeInBytes());
          out.writeInt(id.rowCount());
          out.writeInt(checksum);
          out.write(id.toBytes());
        });
  }

  static byte[] inline(VectorSchemaRoot root, long aboutBytes, int checksum) {
    ByteArrayOutputStream bytes =
        new ByteArrayOutputStream((int) Math.min(aboutBytes + 4096, 1 << 30));
    try {
      DataOutputStream out = new DataOutputStream(bytes);
      out.writeBoolean(false);
      out.writeLong(aboutBytes);
      out.writeInt(root.getRowCount());
      out.writeInt(checksum);
      BatchStreams.write(root, out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  static long sizeInBytes(byte[] entry) {
    return ByteBuffer.wrap(entry).getLong(1);
  }

  static int rowCount(byte[] entry) {
    return ByteBuffer.wrap(entry).getInt(ROWS);
  }

  /** Its row count and checksum: equal for a batch that was recomputed as it was. */
  static long fingerprint(byte[] entry) {
    return ByteBuffer.wrap(entry).getLong(ROWS);
  }

  /** Empty if the entry holds the batch itself. */
  static Optional<BatchId> idOf(byte[] entry) {
    return entry[0] == 0
        ? Optional.empty()
        : Optional.of(BatchId.fromBytes(Arrays.copyOfRange(entry, HEADER, entry.length)));
  }

  /** The caller closes the view, or leaves it to its task. */
  static VectorSchemaRoot open(byte[] entry, List<Integer> columns) {
    Batches batches = Batches.current();
    Optional<BatchId> id = idOf(entry);
    if (id.isPresent()) {
      return batches.open(id.get(), batches.scratch(), Columns.at(columns));
    }
    try {
      InputStream in = new ByteArrayInputStream(entry, HEADER, entry.length - HEADER);
      return BatchStreams.read(in, Columns.at(columns), batches.scratch(), batches.scope());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

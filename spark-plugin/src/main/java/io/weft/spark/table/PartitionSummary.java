package io.weft.spark.table;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * What a table's partition held when it was first computed. Bytes travel by any serializer.
 *
 * <pre>
 * | Arrow bytes: 8 | rows: 8 | each batch's fingerprint: 8 ... |
 * </pre>
 */
public final class PartitionSummary {
  private static final int HEADER = 2 * Long.BYTES;

  /** Takes the batches in order. */
  public static final class Builder {
    private final List<Long> fingerprints = new ArrayList<>();
    private long sizeInBytes;
    private long rowCount;

    public void add(long bytes, int rows, long fingerprint) {
      sizeInBytes += bytes;
      rowCount += rows;
      fingerprints.add(fingerprint);
    }

    public byte[] toBytes() {
      ByteBuffer out = ByteBuffer.allocate(HEADER + fingerprints.size() * Long.BYTES);
      out.putLong(sizeInBytes).putLong(rowCount);
      fingerprints.forEach(out::putLong);
      return out.array();
    }
  }

  private final ByteBuffer bytes;

  public PartitionSummary(byte[] bytes) {
    this.bytes = ByteBuffer.wrap(bytes);
  }

  public long sizeInBytes() {
    return bytes.getLong(0);
  }

  public long rowCount() {
    return bytes.getLong(Long.BYTES);
  }

  public int batchCount() {
    return (bytes.limit() - HEADER) / Long.BYTES;
  }

  public long fingerprint(int batch) {
    return bytes.getLong(HEADER + batch * Long.BYTES);
  }

  @SuppressWarnings("ByteBufferBackingArray") // it wraps one
  byte[] toBytes() {
    return bytes.array();
  }
}

package io.weft.spark.shuffle.write;

import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.RowFormat;
import io.weft.spark.shuffle.store.MapOutputWriter;
import java.util.Arrays;
import java.util.Objects;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Gathers each partition's bytes into frames. Gathering on the JVM's heap keeps the per-record path
 * free of the fabric, whose memory may have no address, and costs one cache-warm copy.
 */
final class PartitionBuffers {
  /** What all partitions' buffers aim to hold together, so that they stay in the caches. */
  private static final int TARGET_BYTES = 8 << 20;

  /** Up to here, a loop is quicker than the checks and the call of a bulk copy. */
  private static final int SHORT_ROW = 64;

  /** Shorter frames compress much worse than the blocks of stock Spark. */
  private static final int MIN_FRAME = 16 << 10;

  private static final int FIRST_CAPACITY = 256;
  private static final byte[] UNUSED = new byte[0];

  private final MapOutputWriter output;
  private final BufferMemory memory;
  private final int frameLength;
  private final byte[][] buffers;
  private final int[] used;
  private final long[] lengths;
  private long capacity;
  private long storeNanos;

  PartitionBuffers(MapOutputWriter output, int partitions, BufferMemory memory) {
    this.output = output;
    this.memory = memory;
    int share = TARGET_BYTES / Math.max(1, partitions);
    this.frameLength =
        Math.max(MIN_FRAME, Math.min(Integer.highestOneBit(share), Frame.MAX_LENGTH));
    this.buffers = new byte[partitions][];
    this.used = new int[partitions];
    this.lengths = new long[partitions];
    Arrays.fill(buffers, UNUSED);
  }

  /** Keeps a row within one frame, so that a reader can point at it, unless it is longer. */
  void appendRow(int partition, UnsafeRow row) {
    int size = row.getSizeInBytes();
    byte[] buffer = buffers[partition];
    if (size > buffer.length - used[partition] - RowFormat.HEADER) {
      if (size > frameLength - RowFormat.HEADER) {
        appendLongRow(partition, row);
        return;
      }
      buffer = makeRoom(partition, RowFormat.HEADER + size);
    }
    int at = used[partition];
    RowFormat.putLength(buffer, at, size);
    copyRow(row, buffer, (long) Platform.BYTE_ARRAY_OFFSET + at + RowFormat.HEADER);
    used[partition] = at + RowFormat.HEADER + size;
  }

  private static void copyRow(UnsafeRow row, byte[] target, long targetOffset) {
    int size = row.getSizeInBytes();
    if (size > SHORT_ROW || size % Long.BYTES != 0) {
      row.writeToMemory(target, targetOffset);
      return;
    }
    Object base = row.getBaseObject();
    long offset = row.getBaseOffset();
    for (int done = 0; done < size; done += Long.BYTES) {
      Platform.putLong(target, targetOffset + done, Platform.getLong(base, offset + done));
    }
  }

  private void appendLongRow(int partition, UnsafeRow row) {
    int size = row.getSizeInBytes();
    RowFormat.putLength(makeRoom(partition, RowFormat.HEADER), used[partition], size);
    used[partition] += RowFormat.HEADER;
    append(partition, row.getBaseObject(), row.getBaseOffset(), size);
  }

  /** Keeps the bytes within one frame, unless they are longer. Only a few bytes are gathered. */
  void appendWhole(int partition, byte[] bytes, int length) {
    if (length < MIN_FRAME / 4) {
      byte[] buffer = makeRoom(partition, length);
      System.arraycopy(bytes, 0, buffer, used[partition], length);
      used[partition] += length;
      return;
    }

    flush(partition);
    for (int done = 0; done < length; done += Frame.MAX_LENGTH) {
      int piece = Math.min(length - done, Frame.MAX_LENGTH);
      store(partition, done == 0 ? bytes : Arrays.copyOfRange(bytes, done, done + piece), piece);
    }
  }

  void append(int partition, byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    append(partition, bytes, (long) Platform.BYTE_ARRAY_OFFSET + offset, length);
  }

  private void append(int partition, @Nullable Object base, long offset, int length) {
    for (int done = 0; done < length; ) {
      byte[] buffer = buffers[partition];
      if (used[partition] == buffer.length) {
        buffer = makeRoom(partition, 1);
      }
      int at = used[partition];
      int piece = Math.min(length - done, buffer.length - at);
      Platform.copyMemory(
          base, offset + done, buffer, (long) Platform.BYTE_ARRAY_OFFSET + at, piece);
      used[partition] = at + piece;
      done += piece;
    }
  }

  /** Stores what is left, and returns each partition's length. */
  long[] finish() {
    long left = 0;
    for (int bytes : used) {
      left += bytes;
    }
    output.expectOnly(left);
    releaseAll();
    return lengths;
  }

  /** The time spent storing frames so far. */
  long storeNanos() {
    return storeNanos;
  }

  /** Stores what the partition holds and lets go of its buffer. */
  void release(int partition) {
    flush(partition);
    capacity -= buffers[partition].length;
    buffers[partition] = UNUSED;
  }

  private void releaseAll() {
    for (int partition = 0; partition < buffers.length; partition++) {
      release(partition);
    }
  }

  /** Returns the partition's buffer, with at least {@code needed} bytes free. */
  private byte[] makeRoom(int partition, int needed) {
    if (used[partition] + needed > frameLength) {
      flush(partition);
    }
    if (used[partition] + needed > buffers[partition].length) {
      if (!memory.allows(capacity)) {
        releaseAll();
      }
      byte[] old = buffers[partition];
      int grown = Math.max(used[partition] + needed, Math.max(FIRST_CAPACITY, 4 * old.length));
      buffers[partition] = Arrays.copyOf(old, Math.min(grown, frameLength));
      capacity += buffers[partition].length - old.length;
    }
    return buffers[partition];
  }

  private void flush(int partition) {
    int length = used[partition];
    if (length > 0) {
      store(partition, buffers[partition], length);
      used[partition] = 0;
    }
  }

  private void store(int partition, byte[] frame, int length) {
    long start = System.nanoTime();
    output.append(partition, frame, length);
    storeNanos += System.nanoTime() - start;
    lengths[partition] += length;
  }
}

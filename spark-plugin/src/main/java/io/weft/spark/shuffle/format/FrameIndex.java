package io.weft.spark.shuffle.format;

import io.weft.fabric.rank.Seal;
import io.weft.spark.columns.DamagedOutputException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;

/**
 * Says where each partition's frames lie. One is built per map output, big-endian:
 *
 * <pre>
 * | number of its first frame: 4 | the same, inverted: 4 |     per partition, and one for the end
 * | region: 4 | length: 4 | parity: 2 | offset: 6 | CRC-32C: 4 |    per frame, by partition
 * </pre>
 *
 * The inverted copy and the parity expose damage that would drop frames, or name other valid ones.
 * The CRC is zero unless readers may get the frame across a network by themselves.
 */
public final class FrameIndex {
  static final int BOUNDARY_LENGTH = 2 * Integer.BYTES;
  static final int ENTRY_LENGTH = 3 * Integer.BYTES + Long.BYTES;

  private static final int OFFSET_BITS = 48;
  private static final int LENGTH_OFFSET = Integer.BYTES;
  private static final int OFFSET_OFFSET = LENGTH_OFFSET + Integer.BYTES;
  private static final int CHECKSUM_OFFSET = OFFSET_OFFSET + Long.BYTES;

  /** Where an index lies, and how many partitions it has. */
  public record Place(int regionId, long offset, int partitions) {
    long boundary(int partition) {
      return offset + (long) partition * BOUNDARY_LENGTH;
    }

    long entry(int frame) {
      return boundary(partitions + 1) + (long) frame * ENTRY_LENGTH;
    }
  }

  /** Frames that lie side by side. */
  record Run(int regionId, long offset, int length, int frames) {}

  /** Takes one frame's entry. */
  public interface Visitor {
    void visit(int partition, int regionId, long offset, int length);
  }

  private final int partitions;
  private int[] partitionOf = new int[64];
  private ByteBuffer entries = ByteBuffer.allocate(64 * ENTRY_LENGTH);
  private int count;

  public FrameIndex(int partitions) {
    this.partitions = partitions;
  }

  /** A partition's frames are read in the order they were added. */
  public void add(int partition, int regionId, long offset, int length, int checksum) {
    if (count == partitionOf.length) {
      partitionOf = Arrays.copyOf(partitionOf, 2 * count);
      entries =
          ByteBuffer.allocate(Math.multiplyExact(2 * count, ENTRY_LENGTH)).put(entries.flip());
    }
    partitionOf[count++] = partition;
    entries
        .putInt(regionId)
        .putInt(length)
        .putLong(
            parity(regionId ^ checksum, length, offset) << OFFSET_BITS
                | Objects.checkIndex(offset, 1L << OFFSET_BITS))
        .putInt(checksum);
  }

  public void forEachInPartitionOrder(Visitor visitor) {
    for (int frame : partitionOrder(boundaries())) {
      visitor.visit(
          partitionOf[frame],
          regionId(entries, frame),
          offset(entries, frame),
          length(entries, frame));
    }
  }

  public byte[] encode() {
    int[] boundaries = boundaries();
    byte[] bytes = new byte[Math.toIntExact(new Place(0, 0, partitions).entry(count))];
    ByteBuffer out = ByteBuffer.wrap(bytes);
    for (int first : boundaries) {
      out.putInt(first).putInt(~first);
    }
    for (int frame : partitionOrder(boundaries)) {
      out.put(entries.array(), frame * ENTRY_LENGTH, ENTRY_LENGTH);
    }
    return bytes;
  }

  private int[] boundaries() {
    int[] boundaries = new int[partitions + 1];
    for (int frame = 0; frame < count; frame++) {
      boundaries[partitionOf[frame] + 1]++;
    }
    for (int partition = 0; partition < partitions; partition++) {
      boundaries[partition + 1] += boundaries[partition];
    }
    return boundaries;
  }

  private int[] partitionOrder(int[] boundaries) {
    int[] next = boundaries.clone();
    int[] order = new int[count];
    for (int frame = 0; frame < count; frame++) {
      order[next[partitionOf[frame]]++] = frame;
    }
    return order;
  }

  static int firstFrame(ByteBuffer boundaries, int index) {
    int first = boundaries.getInt(index * BOUNDARY_LENGTH);
    if (first < 0 || ~first != boundaries.getInt(index * BOUNDARY_LENGTH + Integer.BYTES)) {
      throw new DamagedOutputException("its index contradicts itself");
    }
    return first;
  }

  /** The frame at {@code first}, and those before {@code end} that follow on within a length. */
  static Run run(ByteBuffer entries, int first, int end, int longest) {
    int regionId = regionId(entries, first);
    long offset = offset(entries, first);
    int length = checkedLength(entries, first);
    int entry = first + 1;
    while (entry < end
        && offset(entries, entry) == offset + length
        && regionId(entries, entry) == regionId
        && length + checkedLength(entries, entry) <= longest) {
      length += checkedLength(entries, entry++);
    }
    return new Run(regionId, offset, length, entry - first);
  }

  /** Checks the bytes of the run that starts with the frame at {@code first}. */
  static void verify(ByteBuffer entries, int first, byte[] run) {
    for (int entry = first, done = 0; done < run.length; done += length(entries, entry++)) {
      int expected = checksum(entries, entry);
      if (expected != 0
          && expected != Seal.checksum(ByteBuffer.wrap(run, done, length(entries, entry)))) {
        throw new DamagedOutputException("a frame's checksum does not match");
      }
    }
  }

  private static int checksum(ByteBuffer entries, int index) {
    return entries.getInt(index * ENTRY_LENGTH + CHECKSUM_OFFSET);
  }

  private static int checkedLength(ByteBuffer entries, int entry) {
    int length = length(entries, entry);
    long withParity = entries.getLong(entry * ENTRY_LENGTH + OFFSET_OFFSET);
    if (length <= 0
        || length > Frame.MAX_LENGTH
        || parity(regionId(entries, entry) ^ checksum(entries, entry), length, withParity) != 0) {
      throw new DamagedOutputException("its index names an impossible frame");
    }
    return length;
  }

  private static int regionId(ByteBuffer entries, int index) {
    return entries.getInt(index * ENTRY_LENGTH);
  }

  private static int length(ByteBuffer entries, int index) {
    return entries.getInt(index * ENTRY_LENGTH + LENGTH_OFFSET);
  }

  private static long offset(ByteBuffer entries, int index) {
    return entries.getLong(index * ENTRY_LENGTH + OFFSET_OFFSET) & ((1L << OFFSET_BITS) - 1);
  }

  /** The exclusive or of their 16-bit words. */
  private static long parity(int word, int length, long offset) {
    int words = word ^ length ^ Long.hashCode(offset);
    return (words ^ words >>> 16) & 0xffff;
  }
}

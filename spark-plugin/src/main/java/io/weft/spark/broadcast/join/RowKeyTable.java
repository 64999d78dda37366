package io.weft.spark.broadcast.join;

import io.weft.fabric.rank.Wire;
import io.weft.spark.operators.rows.KeyFilter;
import io.weft.spark.operators.rows.Memory;
import java.io.DataInput;
import java.io.IOException;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * A table keyed by rows, which are equal if their bytes are, as in Spark's own.
 *
 * <pre>
 * | slots: a power of two, at most half of them used, probed linearly | records, in Spark's order | {@link KeyFilter} |
 *
 * slot:    | high bits of the key's hash: 28 | position of its latest record: 36 |, or zero
 * record:  | position of the key's record before: 8 | key's size: 4 | row's size: 4 | key | row |
 * </pre>
 *
 * A position counts longs from the start of the table.
 */
record RowKeyTable(long length, int keyFields, int fields, boolean unique, long slots)
    implements TableShape {
  static final int KEY_SIZE = Long.BYTES;
  static final int ROW_SIZE = KEY_SIZE + Integer.BYTES;
  static final int KEY = ROW_SIZE + Integer.BYTES;
  static final long POSITION_MASK = (1L << 36) - 1;

  private static final long SPREAD = 0x9E3779B97F4A7C15L;

  static RowKeyTable readFrom(DataInput in) throws IOException {
    return new RowKeyTable(
        in.readLong(), in.readInt(), in.readInt(), in.readBoolean(), in.readLong());
  }

  @Override
  public byte[] toBytes() {
    return Wire.encode(
        out -> {
          out.writeBoolean(false);
          out.writeLong(length);
          out.writeInt(keyFields);
          out.writeInt(fields);
          out.writeBoolean(unique);
          out.writeLong(slots);
        });
  }

  @Override
  public RowKeyRelation relation(TableSource source) {
    return new RowKeyRelation(this, source);
  }

  /** A row's size is a multiple of 8. */
  static long hash(@Nullable Object keyBase, long keyOffset, int keySize) {
    long hash = keySize;
    for (int at = 0; at < keySize; at += Long.BYTES) {
      hash = (hash ^ Platform.getLong(keyBase, keyOffset + at)) * SPREAD;
      hash ^= hash >>> 32;
    }
    hash *= SPREAD;
    return hash ^ (hash >>> 29);
  }

  /** The offset of the key's slot, or of the free one where it belongs. */
  static long findSlot(
      @Nullable Object base,
      long table,
      long slots,
      long hash,
      @Nullable Object keyBase,
      long keyOffset,
      int keySize) {
    for (long number = hash & (slots - 1); ; number = (number + 1) & (slots - 1)) {
      long offset = table + number * Long.BYTES;
      long slot = Memory.getLong(base, offset);
      if (slot == 0
          || (((slot ^ hash) & ~POSITION_MASK) == 0
              && hasKey(base, recordAt(table, slot), keyBase, keyOffset, keySize))) {
        return offset;
      }
    }
  }

  /** The offset of the record that a slot or a position names. */
  static long recordAt(long table, long slot) {
    return table + (slot & POSITION_MASK) * Long.BYTES;
  }

  private static boolean hasKey(
      @Nullable Object base, long record, @Nullable Object keyBase, long keyOffset, int keySize) {
    if (Platform.getInt(base, record + KEY_SIZE) != keySize) {
      return false;
    }
    for (int at = 0; at < keySize; at += Long.BYTES) {
      if (Memory.getLong(base, record + KEY + at) != Platform.getLong(keyBase, keyOffset + at)) {
        return false;
      }
    }
    return true;
  }
}

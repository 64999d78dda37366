package io.weft.spark.join;

import io.weft.spark.rows.RowPages;
import java.util.function.Consumer;
import java.util.function.LongPredicate;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/**
 * Rows under keys of one long. All are added before the first is looked up, so the slots never
 * grow. Each row links to the next of its key.
 *
 * <pre>
 * slot: | bits of the key's hash: 32 | position of its first row: 32 |, or zero
 * </pre>
 */
final class HashTable {
  /** What a row costs beyond its own bytes, at most. */
  static final int ROW_OVERHEAD = 48;

  private static final long SPREAD = 0x9E3779B97F4A7C15L;

  private final LongPredicate reserve;
  private final RowPages rows;
  private long[] slots = {};
  private int shift;

  /** {@code reserve} is asked for the bytes of each array before it is made. */
  HashTable(LongPredicate reserve) {
    this.reserve = reserve;
    this.rows = new RowPages(reserve, /* hasKeys= */ true);
  }

  /** False if there is no room, which leaves the table as it was. */
  boolean add(long key, UnsafeRow row) {
    int position = rows.add(row);
    if (position != 0) {
      rows.setKey(position, key);
    }
    return position != 0;
  }

  /** Readies the table for {@link #find}. False if there is no room. */
  boolean index() {
    int count = Integer.highestOneBit(Math.max(1, 2 * rows.count() - 1)) << 1;
    if (!reserve.test((long) count * Long.BYTES)) {
      return false;
    }
    slots = new long[count];
    shift = Long.SIZE - Integer.numberOfTrailingZeros(count);
    rows.forEachPosition(
        position -> {
          long key = rows.key(position);
          int slot = slotOf(key);
          rows.setLink(position, (int) slots[slot]);
          slots[slot] = (tagOf(key) << Integer.SIZE) | position;
        });
    return true;
  }

  /** The position of the key's first row, or zero. */
  int find(long key) {
    return (int) slots[slotOf(key)];
  }

  /**
   * Points {@code row} at the one in {@code position}, and returns the position of its key's next.
   */
  int read(int position, UnsafeRow row) {
    return rows.read(position, row);
  }

  /** Empties the table into {@code action}, through {@code row}. */
  void drain(UnsafeRow row, Consumer<UnsafeRow> action) {
    slots = new long[0];
    rows.drain(row, action);
  }

  /** The key's slot, or the free one where it belongs. */
  private int slotOf(long key) {
    long tag = tagOf(key);
    // Spread twice, since keys with a stride would otherwise crowd together.
    int slot = (int) ((((key * SPREAD) ^ tag) * SPREAD) >>> shift);
    while (true) {
      long entry = slots[slot];
      if (entry == 0 || (entry >>> Integer.SIZE == tag && rows.key((int) entry) == key)) {
        return slot;
      }
      slot = (slot + 1) & (slots.length - 1);
    }
  }

  private static long tagOf(long key) {
    return (key * SPREAD) >>> Integer.SIZE;
  }
}

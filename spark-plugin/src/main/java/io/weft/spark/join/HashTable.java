package io.weft.spark.join;

import java.util.Arrays;
import java.util.function.LongPredicate;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;

/**
 * Rows under keys of one long, in pages that are too small to trouble the garbage collector. All
 * rows are added before the first is looked up, so the slots never grow.
 *
 * <pre>
 * record:   | key: 8 | position of the key's next record: 4 | row's size: 4 | row |
 * slot:     | bits of the key's hash: 32 | position of its first record: 32 |, or zero
 * position: | page: 16 | long within the page: 15 |, where zero is none
 * </pre>
 */
final class HashTable {
  /** What a row costs beyond its own bytes, at most. */
  static final int ROW_OVERHEAD = 48;

  private static final int PAGE_BITS = 15;
  private static final int PAGE_WORDS = 1 << PAGE_BITS;
  private static final int FIRST_PAGE_WORDS = 1 << 10;
  private static final int MOST_PAGES = 1 << 16;
  private static final int MOST_ROWS = 1 << 28;
  private static final int HEADER_WORDS = 2;
  private static final long SPREAD = 0x9E3779B97F4A7C15L;
  private static final long[] NOTHING = {};

  private final LongPredicate reserve;
  private long[][] pages = new long[8][];
  private int[] pageEnds = new int[8];

  /** The first page is empty, so that no record has the position zero. */
  private int lastPage;

  private long[] slots = NOTHING;
  private int shift;
  private int rows;
  private long bytes;

  /** {@code reserve} is asked for the bytes of each array before it is made. */
  HashTable(LongPredicate reserve) {
    this.reserve = reserve;
    pages[0] = NOTHING;
  }

  /** False if there is no room, which leaves the table as it was. */
  boolean add(long key, UnsafeRow row) {
    int size = row.getSizeInBytes();
    int words = HEADER_WORDS + wordsOf(size);
    int at = pageEnds[lastPage];
    if (words > pages[lastPage].length - at || rows == MOST_ROWS) {
      if (!addPage(words)) {
        return false;
      }
      at = 0;
    }
    long[] page = pages[lastPage];
    page[at] = key;
    page[at + 1] = size;
    Platform.copyMemory(row.getBaseObject(), row.getBaseOffset(), page, offsetOfRow(at), size);
    pageEnds[lastPage] = at + words;
    rows++;
    return true;
  }

  /** Readies the table for {@link #find}. False if there is no room. */
  boolean index() {
    int count = Integer.highestOneBit(Math.max(1, 2 * rows - 1)) << 1;
    if (!take(count)) {
      return false;
    }
    slots = new long[count];
    shift = Long.SIZE - Integer.numberOfTrailingZeros(count);
    for (int number = 1; number <= lastPage; number++) {
      long[] page = pages[number];
      for (int at = 0; at < pageEnds[number]; at += HEADER_WORDS + wordsOf((int) page[at + 1])) {
        int slot = slotOf(page[at]);
        page[at + 1] |= slots[slot] << Integer.SIZE;
        slots[slot] = (tagOf(page[at]) << Integer.SIZE) | ((long) number << PAGE_BITS) | at;
      }
    }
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
    long[] page = pages[position >>> PAGE_BITS];
    int at = position & (PAGE_WORDS - 1);
    long header = page[at + 1];
    row.pointTo(page, offsetOfRow(at), (int) header);
    return (int) (header >>> Integer.SIZE);
  }

  /** Points {@code row} at each row in turn, and lets go of each page as it is passed. */
  void drain(UnsafeRow row, Runnable action) {
    slots = NOTHING;
    for (int number = 1; number <= lastPage; number++) {
      for (int at = 0; at < pageEnds[number]; at += HEADER_WORDS + wordsOf(row.getSizeInBytes())) {
        read((number << PAGE_BITS) | at, row);
        action.run();
      }
      pages[number] = NOTHING;
    }
  }

  boolean isEmpty() {
    return rows == 0;
  }

  long bytes() {
    return bytes;
  }

  /** The key's slot, or the free one where it belongs. */
  private int slotOf(long key) {
    long tag = tagOf(key);
    long mixed = key * SPREAD;
    // Folded and spread again, since keys with a stride would otherwise crowd together.
    int slot = (int) (((mixed ^ (mixed >>> Integer.SIZE)) * SPREAD) >>> shift);
    while (true) {
      long entry = slots[slot];
      if (entry == 0 || (entry >>> Integer.SIZE == tag && keyAt((int) entry) == key)) {
        return slot;
      }
      slot = (slot + 1) & (slots.length - 1);
    }
  }

  private static long tagOf(long key) {
    return (key * SPREAD) >>> Integer.SIZE;
  }

  private long keyAt(int position) {
    return pages[position >>> PAGE_BITS][position & (PAGE_WORDS - 1)];
  }

  /** A row that is longer than a page has one to itself. */
  private boolean addPage(int words) {
    int length = Math.max(words, lastPage == 0 ? FIRST_PAGE_WORDS : PAGE_WORDS);
    if (lastPage + 1 == MOST_PAGES || rows == MOST_ROWS || !take(length)) {
      return false;
    }
    if (++lastPage == pages.length) {
      pages = Arrays.copyOf(pages, 2 * lastPage);
      pageEnds = Arrays.copyOf(pageEnds, 2 * lastPage);
    }
    pages[lastPage] = new long[length];
    return true;
  }

  private boolean take(long words) {
    boolean granted = reserve.test(words * Long.BYTES);
    bytes += granted ? words * Long.BYTES : 0;
    return granted;
  }

  private static int wordsOf(int size) {
    return (size + Long.BYTES - 1) >>> 3;
  }

  private static long offsetOfRow(int record) {
    return Platform.LONG_ARRAY_OFFSET + (long) (record + HEADER_WORDS) * Long.BYTES;
  }
}

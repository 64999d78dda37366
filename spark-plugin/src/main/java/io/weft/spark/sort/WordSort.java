package io.weft.spark.sort;

import io.weft.spark.rows.RowPages;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.memory.MemoryBlock;
import org.jspecify.annotations.Nullable;

/**
 * Sorts ranges of positions by a word for each, as unsigned numbers. Ties keep their order.
 *
 * <pre>
 * entry: | word: 8 | position: 4 |
 * </pre>
 */
final class WordSort {
  private static final int ENTRY_BYTES = RowPages.INDEX_BYTES_PER_ROW / 2;
  private static final int MOST_FOR_INSERTION = 32;
  private static final int MOST_DIGIT_BITS = 11;

  /** One entry for each row. */
  static final class Entries {
    private final @Nullable Object base;
    private final long start;

    private Entries(MemoryBlock block) {
      this.base = block.getBaseObject();
      this.start = block.getBaseOffset();
    }

    long word(int index) {
      return Platform.getLong(base, at(index));
    }

    int position(int index) {
      return Platform.getInt(base, at(index) + Long.BYTES);
    }

    void set(int index, long word, int position) {
      Platform.putLong(base, at(index), word);
      Platform.putInt(base, at(index) + Long.BYTES, position);
    }

    /** The ranges may overlap. */
    void copy(int from, Entries target, int to, int count) {
      Platform.copyMemory(base, at(from), target.base, target.at(to), (long) count * ENTRY_BYTES);
    }

    private long at(int index) {
      return start + (long) index * ENTRY_BYTES;
    }
  }

  final Entries entries;

  /** Free for others' use between calls. */
  final Entries spare;

  private WordSort(MemoryBlock entries, MemoryBlock spare) {
    this.entries = new Entries(entries);
    this.spare = new Entries(spare);
  }

  /** As the index of {@code rows}. Null if there is no room for it. */
  static @Nullable WordSort of(RowPages rows) {
    MemoryBlock entries = rows.allocateIndex(ENTRY_BYTES);
    MemoryBlock spare = entries == null ? null : rows.allocateIndex(ENTRY_BYTES);
    if (entries == null || spare == null) {
      rows.freeIndex();
      return null;
    }
    return new WordSort(entries, spare);
  }

  /** By radix, from the highest bit in which the words differ. */
  void sort(int from, int to) {
    if (to - from <= MOST_FOR_INSERTION) {
      sortByInsertion(from, to);
      return;
    }
    long first = entries.word(from);
    long differing = 0;
    for (int i = from; i < to; i++) {
      differing |= entries.word(i) ^ first;
    }
    if (differing == 0) {
      return;
    }
    int bits = Long.SIZE - Long.numberOfLeadingZeros(differing);
    int digitBits =
        Math.min(
            Math.min(bits, MOST_DIGIT_BITS),
            Integer.SIZE - Integer.numberOfLeadingZeros(to - from));
    int shift = bits - digitBits;
    int[] ends = distribute(from, to, shift, (1 << digitBits) - 1);
    for (int digit = 0, start = from; shift > 0 && digit < ends.length; start = ends[digit++]) {
      if (ends[digit] - start > 1) {
        sort(start, ends[digit]);
      }
    }
  }

  /** Returns where each digit's entries end. */
  private int[] distribute(int from, int to, int shift, int mask) {
    int[] next = new int[mask + 1];
    for (int i = from; i < to; i++) {
      next[(int) (entries.word(i) >>> shift) & mask]++;
    }
    for (int digit = 0, start = from; digit <= mask; digit++) {
      int count = next[digit];
      next[digit] = start;
      start += count;
    }
    for (int i = from; i < to; i++) {
      long word = entries.word(i);
      spare.set(next[(int) (word >>> shift) & mask]++, word, entries.position(i));
    }
    spare.copy(from, entries, from, to - from);
    return next;
  }

  private void sortByInsertion(int from, int to) {
    for (int i = from + 1; i < to; i++) {
      long word = entries.word(i);
      int position = entries.position(i);
      int place = i;
      for (; place > from && Long.compareUnsigned(entries.word(place - 1), word) > 0; place--) {
        entries.set(place, entries.word(place - 1), entries.position(place - 1));
      }
      entries.set(place, word, position);
    }
  }
}

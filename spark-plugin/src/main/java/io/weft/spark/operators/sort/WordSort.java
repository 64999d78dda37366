package io.weft.spark.operators.sort;

import io.weft.spark.operators.rows.RowPages;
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

    // These loops keep to local variables, since the compiler reads fields anew after each access.

    private long differingBits(int from, int to) {
      Object memory = base;
      long first = word(from);
      long bits = 0;
      for (long at = at(from), end = at(to); at < end; at += ENTRY_BYTES) {
        bits |= Platform.getLong(memory, at) ^ first;
      }
      return bits;
    }

    /**
     * Copies a range into the same one of {@code target}. Returns where each digit's entries end.
     */
    private int[] distribute(int from, int to, int shift, int mask, Entries target) {
      Object memory = base;
      Object targetMemory = target.base;
      long targetStart = target.start;
      long end = at(to);
      int[] next = new int[mask + 1];
      for (long at = at(from); at < end; at += ENTRY_BYTES) {
        next[(int) (Platform.getLong(memory, at) >>> shift) & mask]++;
      }
      for (int digit = 0, first = from; digit <= mask; digit++) {
        int count = next[digit];
        next[digit] = first;
        first += count;
      }
      for (long at = at(from); at < end; at += ENTRY_BYTES) {
        long word = Platform.getLong(memory, at);
        int position = Platform.getInt(memory, at + Long.BYTES);
        long place = targetStart + (long) next[(int) (word >>> shift) & mask]++ * ENTRY_BYTES;
        Platform.putLong(targetMemory, place, word);
        Platform.putInt(targetMemory, place + Long.BYTES, position);
      }
      return next;
    }

    private void sortByInsertion(int from, int to) {
      Object memory = base;
      long first = at(from);
      long greatest = 0;
      for (long at = first, end = at(to); at < end; at += ENTRY_BYTES) {
        long word = Platform.getLong(memory, at);
        if (!isAbove(greatest, word)) {
          greatest = word;
          continue;
        }
        int position = Platform.getInt(memory, at + Long.BYTES);
        long place = at;
        do {
          place -= ENTRY_BYTES;
          Platform.putLong(memory, place + ENTRY_BYTES, Platform.getLong(memory, place));
          Platform.putInt(
              memory,
              place + ENTRY_BYTES + Long.BYTES,
              Platform.getInt(memory, place + Long.BYTES));
        } while (place > first && isAbove(Platform.getLong(memory, place - ENTRY_BYTES), word));
        Platform.putLong(memory, place, word);
        Platform.putInt(memory, place + Long.BYTES, position);
      }
    }

    private static boolean isAbove(long word, long other) {
      return word + Long.MIN_VALUE > other + Long.MIN_VALUE;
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
      entries.sortByInsertion(from, to);
      return;
    }
    int bits = Long.SIZE - Long.numberOfLeadingZeros(entries.differingBits(from, to));
    if (bits == 0) {
      return;
    }
    int digitBits =
        Math.min(
            Math.min(bits, MOST_DIGIT_BITS),
            Integer.SIZE - Integer.numberOfLeadingZeros(to - from));
    int shift = bits - digitBits;
    int[] ends = entries.distribute(from, to, shift, (1 << digitBits) - 1, spare);
    spare.copy(from, entries, from, to - from);
    if (shift == 0) {
      return;
    }
    // Short stretches are left for one pass of insertion over all that lie side by side.
    int unsorted = from;
    for (int digit = 0, start = from; digit < ends.length; start = ends[digit++]) {
      if (ends[digit] - start > MOST_FOR_INSERTION) {
        entries.sortByInsertion(unsorted, start);
        sort(start, ends[digit]);
        unsorted = ends[digit];
      }
    }
    entries.sortByInsertion(unsorted, to);
  }
}

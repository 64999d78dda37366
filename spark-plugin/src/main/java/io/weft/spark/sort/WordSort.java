package io.weft.spark.sort;

/** Sorts ranges of positions by a word for each, as unsigned numbers. Ties keep their order. */
final class WordSort {
  static final int BYTES_PER_ENTRY = 2 * (Integer.BYTES + Long.BYTES);

  private static final int MOST_FOR_INSERTION = 32;
  private static final int MOST_DIGIT_BITS = 11;

  final int[] positions;
  final long[] words;

  /** Free for others' use between calls. */
  final int[] sparePositions;

  private final long[] spareWords;

  WordSort(int count) {
    this.positions = new int[count];
    this.words = new long[count];
    this.sparePositions = new int[count];
    this.spareWords = new long[count];
  }

  /** By radix, from the highest bit in which the words differ. */
  void sort(int from, int to) {
    if (to - from <= MOST_FOR_INSERTION) {
      sortByInsertion(from, to);
      return;
    }
    long differing = 0;
    for (int i = from; i < to; i++) {
      differing |= words[i] ^ words[from];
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
      next[(int) (words[i] >>> shift) & mask]++;
    }
    for (int digit = 0, start = from; digit <= mask; digit++) {
      int count = next[digit];
      next[digit] = start;
      start += count;
    }
    for (int i = from; i < to; i++) {
      int place = next[(int) (words[i] >>> shift) & mask]++;
      spareWords[place] = words[i];
      sparePositions[place] = positions[i];
    }
    System.arraycopy(spareWords, from, words, from, to - from);
    System.arraycopy(sparePositions, from, positions, from, to - from);
    return next;
  }

  private void sortByInsertion(int from, int to) {
    for (int i = from + 1; i < to; i++) {
      long word = words[i];
      int position = positions[i];
      int place = i;
      for (; place > from && words[place - 1] + Long.MIN_VALUE > word + Long.MIN_VALUE; place--) {
        words[place] = words[place - 1];
        positions[place] = positions[place - 1];
      }
      words[place] = word;
      positions[place] = position;
    }
  }
}

package io.weft.spark.operators.sort;

import io.weft.spark.operators.rows.KeyFilter;
import io.weft.spark.operators.rows.RevocableMemory;
import io.weft.spark.operators.sort.plan.SortedInput;
import org.apache.spark.unsafe.Platform;
import scala.collection.Iterator;

/**
 * A filter of the first words of one side of a merge join. With it, the other side's sort drops
 * most rows that can match nothing before it has copied them.
 */
public final class FirstKeys {
  /** The filter has at least a byte for each, and is on no account. */
  static final long MOST_ROWS = RevocableMemory.LEAST_BYTES / 2;

  private static final int ROWS_PER_TRIAL = 1 << 10;

  /** After a trial in which it dropped under a quarter. */
  private static final int ROWS_OF_REST = 16 * ROWS_PER_TRIAL;

  private final long[] filter;
  private final long length;

  /** Negative while it rests. */
  private int tried;

  private int dropped;

  FirstKeys(int rows) {
    this.length = KeyFilter.length(4L * Integer.highestOneBit(rows));
    this.filter = new long[(int) (length / Long.BYTES)];
  }

  /**
   * Sorts {@code first}, and lets {@code second} drop rows whose keys that lacks. It does nothing
   * unless both are Weft's sorts, by the keys of one join, and have not been read.
   */
  public static void pass(Iterator<?> first, Iterator<?> second) {
    if (first instanceof SortedInput source
        && second instanceof SortedInput target
        && source.hasNext()) {
      ((PartitionSorter) target.sorter()).keepOnlyKeysOf((PartitionSorter) source.sorter());
    }
  }

  void add(long word) {
    KeyFilter.add(filter, Platform.LONG_ARRAY_OFFSET, length, KeyFilter.hash(word));
  }

  /** Whether the next row is worth testing. */
  boolean isAwake() {
    if (++tried > ROWS_PER_TRIAL) {
      tried = dropped < ROWS_PER_TRIAL / 4 ? -ROWS_OF_REST : 1;
      dropped = 0;
    }
    return tried > 0;
  }

  boolean lacks(long word) {
    if (KeyFilter.mayHave(filter, Platform.LONG_ARRAY_OFFSET, length, KeyFilter.hash(word))) {
      return false;
    }
    dropped++;
    return true;
  }
}

package io.weft.spark.rows;

import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.function.LongPredicate;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;

/**
 * Copies of rows, in pages that are too small to trouble the garbage collector.
 *
 * <pre>
 * record:   | a key, if there are keys: 8 | link: 4 | row's size: 4 | row |
 * position: | page: 16 | the link's long within the page: 15 |, where zero is none
 * </pre>
 */
public final class RowPages {
  private static final int PAGE_BITS = 15;
  private static final int PAGE_WORDS = 1 << PAGE_BITS;
  private static final int FIRST_PAGE_WORDS = 1 << 10;
  private static final int MOST_PAGES = 1 << 16;
  private static final int MOST_ROWS = 1 << 28;
  private static final long[] NOTHING = {};

  private final LongPredicate reserve;
  private final int keyWords;

  /** The first is empty, so that no record has the position zero. */
  private long[][] pages = {NOTHING};

  private int[] pageEnds = {0};
  private int lastPage;
  private int count;

  /** {@code reserve} is asked for the bytes of each page before it is made. */
  public RowPages(LongPredicate reserve, boolean hasKeys) {
    this.reserve = reserve;
    this.keyWords = hasKeys ? 1 : 0;
  }

  /** Returns the row's position, or zero if there is no room. */
  public int add(UnsafeRow row) {
    int size = row.getSizeInBytes();
    int words = wordsOfRecord(size);
    if (count == MOST_ROWS
        || (words > pages[lastPage].length - pageEnds[lastPage] && !addPage(words))) {
      return 0;
    }
    long[] page = pages[lastPage];
    int at = pageEnds[lastPage] + keyWords;
    page[at] = size;
    Platform.copyMemory(row.getBaseObject(), row.getBaseOffset(), page, offsetOfRow(at), size);
    pageEnds[lastPage] += words;
    count++;
    return (lastPage << PAGE_BITS) | at;
  }

  public int count() {
    return count;
  }

  /** Points {@code row} at the one in {@code position}, and returns its link. */
  public int read(int position, UnsafeRow row) {
    long[] page = pageOf(position);
    long header = page[wordOf(position)];
    row.pointTo(page, offsetOfRow(wordOf(position)), (int) header);
    return (int) (header >>> Integer.SIZE);
  }

  /** Brings the start of a record into the cache, as long as the result is used. */
  public long touch(int position) {
    long[] page = pageOf(position);
    return page[wordOf(position)] + page[Math.min(wordOf(position) + 7, page.length - 1)];
  }

  /** At most once for each record. */
  public void setLink(int position, int link) {
    pageOf(position)[wordOf(position)] |= (long) link << Integer.SIZE;
  }

  public long key(int position) {
    return pageOf(position)[wordOf(position) - 1];
  }

  public void setKey(int position, long key) {
    pageOf(position)[wordOf(position) - 1] = key;
  }

  /** In the order in which they were added. */
  public void forEachPosition(IntConsumer action) {
    for (int page = 1; page <= lastPage; page++) {
      forEachIn(page, action);
    }
  }

  /** Points {@code row} at each in that order, and lets go of each page as it is passed. */
  public void drain(UnsafeRow row, Consumer<UnsafeRow> action) {
    for (int page = 1; page <= lastPage; page++) {
      forEachIn(
          page,
          position -> {
            read(position, row);
            action.accept(row);
          });
      pages[page] = NOTHING;
    }
  }

  private void forEachIn(int page, IntConsumer action) {
    for (int at = keyWords; at < pageEnds[page]; at += wordsOfRecord((int) pages[page][at])) {
      action.accept((page << PAGE_BITS) | at);
    }
  }

  /** A row that is longer than a page has one to itself. */
  private boolean addPage(int words) {
    int length = Math.max(words, lastPage == 0 ? FIRST_PAGE_WORDS : PAGE_WORDS);
    if (lastPage + 1 == MOST_PAGES || !reserve.test((long) length * Long.BYTES)) {
      return false;
    }
    if (++lastPage == pages.length) {
      pages = Arrays.copyOf(pages, 2 * lastPage);
      pageEnds = Arrays.copyOf(pageEnds, 2 * lastPage);
    }
    pages[lastPage] = new long[length];
    return true;
  }

  private long[] pageOf(int position) {
    return pages[position >>> PAGE_BITS];
  }

  private static int wordOf(int position) {
    return position & (PAGE_WORDS - 1);
  }

  private int wordsOfRecord(int size) {
    return keyWords + 1 + ((size + Long.BYTES - 1) >>> 3);
  }

  private static long offsetOfRow(int link) {
    return Platform.LONG_ARRAY_OFFSET + (link + 1L) * Long.BYTES;
  }
}

package io.weft.spark.columns;

import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * A batch in a block, little-endian. Every part is padded to 8 bytes.
 *
 * <pre>
 * | length of it all: 4 | rows: 4 | a bit for each column that has a validity buffer | buffers |
 * </pre>
 *
 * The columns and their buffers come in the order of Arrow's IPC format. Their lengths follow from
 * the schema, the rows and the offsets, so a batch of few rows has little more than its data.
 */
public final class BatchFormat {
  public static final int HEADER = 2 * Integer.BYTES;

  private BatchFormat() {}

  /** The length of the batch that starts here. */
  public static int length(@Nullable Object base, long address) {
    return Platform.getInt(base, address);
  }

  static long padded(long length) {
    return (length + Long.BYTES - 1) & -Long.BYTES;
  }

  static long bitmapLength(int bits) {
    return padded(Layout.BOOLEAN.lengthOf(bits));
  }

  static long offsetsLength(int values) {
    return padded((values + 1L) * Integer.BYTES);
  }
}

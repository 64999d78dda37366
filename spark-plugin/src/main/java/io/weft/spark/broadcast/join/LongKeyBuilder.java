package io.weft.spark.broadcast.join;

import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.joins.LongHashedRelation;
import org.apache.spark.unsafe.Platform;

/** Copies the two arrays of Spark's long-keyed relation. */
final class LongKeyBuilder implements TableBuilder {
  private static final int CHECKED_KEYS = 64;
  private static final int CHECKED_ROWS_PER_KEY = 4;

  private final long[] index;
  private final long[] rows;
  private final LongKeyTable shape;

  LongKeyBuilder(LongHashedRelation relation) throws ReflectiveOperationException {
    Object map = PrivateFields.read(relation, "map", Object.class);
    this.index = PrivateFields.read(map, "array", long[].class);
    this.rows = PrivateFields.read(map, "page", long[].class);
    long rowBytes = PrivateFields.read(map, "cursor", Long.class) - Platform.LONG_ARRAY_OFFSET;
    this.shape =
        new LongKeyTable(
            (long) index.length * Long.BYTES + rowBytes,
            PrivateFields.read(relation, "nFields", Integer.class),
            relation.keyIsUnique(),
            PrivateFields.read(map, "isDense", Boolean.class),
            PrivateFields.read(map, "minKey", Long.class),
            PrivateFields.read(map, "maxKey", Long.class),
            index.length);
    if (rowBytes < 0 || rowBytes > (long) rows.length * Long.BYTES || !agreesWith(relation)) {
      throw new ReflectiveOperationException("its long-keyed relations have another layout");
    }
  }

  @Override
  public TableShape shape() {
    return shape;
  }

  @Override
  public void fill(TableMemory memory) {
    long indexBytes = (long) index.length * Long.BYTES;
    Platform.copyMemory(
        index, Platform.LONG_ARRAY_OFFSET, memory.base(), memory.offset(), indexBytes);
    Platform.copyMemory(
        rows,
        Platform.LONG_ARRAY_OFFSET,
        memory.base(),
        memory.offset() + indexBytes,
        shape.length() - indexBytes);
  }

  /**
   * The layout is Spark's private business, so some keys are looked up both ways, with every check.
   */
  private boolean agreesWith(LongHashedRelation relation) {
    try {
      for (var keys = relation.keys().take(CHECKED_KEYS); keys.hasNext(); ) {
        long key = keys.next().getLong(0);
        long entry = entryOf(key);
        var matches = relation.get(key);
        if (matches == null) {
          return false;
        }
        for (int seen = 0; seen < CHECKED_ROWS_PER_KEY && matches.hasNext(); seen++) {
          UnsafeRow row = (UnsafeRow) matches.next();
          long offset = LongKeyRelation.offsetOf(entry);
          if (row.getBaseObject() != rows
              || row.getBaseOffset() != Platform.LONG_ARRAY_OFFSET + offset
              || row.getSizeInBytes() != LongKeyRelation.sizeOf(entry)) {
            return false;
          }
          entry = rows[Math.toIntExact((offset + row.getSizeInBytes()) / Long.BYTES)];
        }
        if (matches.hasNext() != (entry != 0)) {
          return false;
        }
      }
      return true;
    } catch (IndexOutOfBoundsException | ArithmeticException e) {
      return false;
    }
  }

  private long entryOf(long key) {
    if (shape.dense()) {
      return index[Math.toIntExact(key - shape.leastKey())];
    }
    int mask = index.length - 2;
    int word = LongKeyRelation.firstWord(key, mask);
    while (index[word + 1] != 0 && index[word] != key) {
      word = (word + 2) & mask;
    }
    return index[word + 1];
  }
}

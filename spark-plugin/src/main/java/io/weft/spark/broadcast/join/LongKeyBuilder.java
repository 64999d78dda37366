package io.weft.spark.broadcast.join;

import io.weft.spark.operators.rows.KeyFilter;
import io.weft.spark.operators.rows.Memory;
import java.util.Objects;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.joins.LongHashedRelation;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.array.LongArray;
import org.apache.spark.unsafe.memory.MemoryBlock;
import org.jspecify.annotations.Nullable;

/** Copies the two arrays of Spark's long-keyed relation. */
final class LongKeyBuilder implements TableBuilder {
  private static final int CHECKED_KEYS = 64;
  private static final int CHECKED_ROWS_PER_KEY = 4;

  private final MemoryBlock index;
  private final MemoryBlock rows;
  private final long rowBytes;
  private final LongKeyTable shape;

  LongKeyBuilder(LongHashedRelation relation) throws ReflectiveOperationException {
    Object map = PrivateFields.read(relation, "map", Object.class);
    this.index = block(map, "array");
    this.rows = block(map, "page");
    this.rowBytes = PrivateFields.read(map, "cursor", Long.class) - rows.getBaseOffset();
    boolean dense = PrivateFields.read(map, "isDense", Boolean.class);
    this.shape =
        new LongKeyTable(
            index.size() + rowBytes + LongKeyTable.filterLength(dense, index.size() / Long.BYTES),
            PrivateFields.read(relation, "nFields", Integer.class),
            relation.keyIsUnique(),
            dense,
            PrivateFields.read(map, "minKey", Long.class),
            PrivateFields.read(map, "maxKey", Long.class),
            Math.toIntExact(index.size() / Long.BYTES));
    if (rowBytes < 0 || rowBytes > rows.size() || !agreesWith(relation)) {
      throw new ReflectiveOperationException("its long-keyed relations have another layout");
    }
  }

  @Override
  public TableShape shape() {
    return shape;
  }

  @Override
  public void fill(TableMemory memory) {
    Platform.copyMemory(
        index.getBaseObject(), index.getBaseOffset(), memory.base(), memory.offset(), index.size());
    Platform.copyMemory(
        rows.getBaseObject(),
        rows.getBaseOffset(),
        memory.base(),
        memory.offset() + index.size(),
        rowBytes);
    if (!shape.dense()) {
      fillFilter(memory.base(), memory.offset() + index.size() + rowBytes);
    }
  }

  private void fillFilter(@Nullable Object base, long filter) {
    long length = LongKeyTable.filterLength(/* dense= */ false, shape.indexWords());
    Memory.clear(base, filter, length);
    for (long slot = 0; slot < shape.indexWords(); slot += 2) {
      if (word(index, slot + 1) != 0) {
        KeyFilter.add(base, filter, length, KeyFilter.hash(word(index, slot)));
      }
    }
  }

  /** Spark keeps plain arrays until 4.1, and its memory manager's blocks after that. */
  private static MemoryBlock block(Object map, String field) throws ReflectiveOperationException {
    Object value = PrivateFields.read(map, field, Object.class);
    if (value instanceof long[] words) {
      return MemoryBlock.fromLongArray(words);
    }
    return value instanceof LongArray words
        ? words.memoryBlock()
        : PrivateFields.read(map, field, MemoryBlock.class);
  }

  private static long word(MemoryBlock block, long position) {
    Objects.checkIndex(position, block.size() / Long.BYTES);
    return Memory.getLong(block.getBaseObject(), block.getBaseOffset() + position * Long.BYTES);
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
          if (row.getBaseObject() != rows.getBaseObject()
              || row.getBaseOffset() != rows.getBaseOffset() + offset
              || row.getSizeInBytes() != LongKeyRelation.sizeOf(entry)) {
            return false;
          }
          entry = word(rows, (offset + row.getSizeInBytes()) / Long.BYTES);
        }
        if (matches.hasNext() != (entry != 0)) {
          return false;
        }
      }
      return true;
    } catch (IndexOutOfBoundsException e) {
      return false;
    }
  }

  private long entryOf(long key) {
    if (shape.dense()) {
      return word(index, key - shape.leastKey());
    }
    int mask = shape.indexWords() - 2;
    int slot = LongKeyRelation.firstWord(key, mask);
    while (word(index, slot + 1L) != 0 && word(index, slot) != key) {
      slot = (slot + 2) & mask;
    }
    return word(index, slot + 1L);
  }
}

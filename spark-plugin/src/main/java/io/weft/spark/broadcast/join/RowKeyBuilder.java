package io.weft.spark.broadcast.join;

import io.weft.spark.operators.rows.KeyFilter;
import io.weft.spark.operators.rows.Memory;
import org.apache.spark.sql.execution.joins.HashedRelation;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.map.BytesToBytesMap;
import org.jspecify.annotations.Nullable;

/**
 * Copies the records of Spark's row-keyed relation in the order of their insertion, and indexes
 * them.
 */
final class RowKeyBuilder implements TableBuilder {
  /** This many records' slots are read in one go, so that their cache misses overlap. */
  private static final int GROUP = 64;

  private final BytesToBytesMap map;
  private final RowKeyTable shape;

  @SuppressWarnings("UnusedVariable") // keeps the compiler from dropping those reads
  private long prefetched;

  RowKeyBuilder(HashedRelation relation) throws ReflectiveOperationException {
    this.map = PrivateFields.read(relation, "binaryMap", BytesToBytesMap.class);
    long slots = Long.highestOneBit(Math.max(1, 2L * map.numKeys() - 1)) << 1;
    long length = slots * Long.BYTES + KeyFilter.length(slots);
    for (var records = map.iterator(); records.hasNext(); ) {
      BytesToBytesMap.Location record = records.next();
      length += (long) RowKeyTable.KEY + record.getKeyLength() + record.getValueLength();
    }
    this.shape =
        new RowKeyTable(
            length,
            PrivateFields.read(relation, "numKeys", Integer.class),
            PrivateFields.read(relation, "numFields", Integer.class),
            relation.keyIsUnique(),
            slots);
  }

  @Override
  public TableShape shape() {
    return shape;
  }

  @Override
  public void fill(TableMemory memory) {
    Object base = memory.base();
    long table = memory.offset();
    long record = table + shape.slots() * Long.BYTES;
    Memory.clear(base, table, record - table);
    long filterLength = KeyFilter.length(shape.slots());
    long filter = table + shape.length() - filterLength;
    Memory.clear(base, filter, filterLength);
    long[] group = new long[GROUP];
    long[] hashes = new long[GROUP];
    for (var records = map.iterator(); records.hasNext(); ) {
      int count = 0;
      for (; count < GROUP && records.hasNext(); count++) {
        BytesToBytesMap.Location from = records.next();
        hashes[count] =
            RowKeyTable.hash(from.getKeyBase(), from.getKeyOffset(), from.getKeyLength());
        group[count] = record;
        record = copy(from, base, record);
      }
      long slots = 0;
      for (int i = 0; i < count; i++) {
        slots |= Memory.getLong(base, table + (hashes[i] & (shape.slots() - 1)) * Long.BYTES);
        KeyFilter.add(base, filter, filterLength, hashes[i]);
      }
      prefetched = slots;
      for (int i = 0; i < count; i++) {
        index(base, table, group[i], hashes[i]);
      }
    }
  }

  /** Returns where the next record goes. */
  private static long copy(BytesToBytesMap.Location from, @Nullable Object base, long record) {
    int keySize = from.getKeyLength();
    int rowSize = from.getValueLength();
    long key = record + RowKeyTable.KEY;
    Platform.putInt(base, record + RowKeyTable.KEY_SIZE, keySize);
    Platform.putInt(base, record + RowKeyTable.ROW_SIZE, rowSize);
    Platform.copyMemory(from.getKeyBase(), from.getKeyOffset(), base, key, keySize);
    Platform.copyMemory(from.getValueBase(), from.getValueOffset(), base, key + keySize, rowSize);
    return key + keySize + rowSize;
  }

  /** A key's latest row comes first, as in Spark's own. */
  private void index(@Nullable Object base, long table, long record, long hash) {
    int keySize = Platform.getInt(base, record + RowKeyTable.KEY_SIZE);
    long slot =
        RowKeyTable.findSlot(
            base, table, shape.slots(), hash, base, record + RowKeyTable.KEY, keySize);
    Platform.putLong(base, record, Platform.getLong(base, slot) & RowKeyTable.POSITION_MASK);
    Platform.putLong(
        base, slot, (hash & ~RowKeyTable.POSITION_MASK) | (record - table) / Long.BYTES);
  }
}

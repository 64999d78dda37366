package io.weft.spark.broadcast.join;

import org.apache.spark.sql.execution.joins.HashedRelation;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.map.BytesToBytesMap;
import org.jspecify.annotations.Nullable;

/**
 * Copies the records of Spark's row-keyed relation in the order of their insertion, and indexes
 * them.
 */
final class RowKeyBuilder implements TableBuilder {
  private final BytesToBytesMap map;
  private final RowKeyTable shape;

  RowKeyBuilder(HashedRelation relation) throws ReflectiveOperationException {
    this.map = PrivateFields.read(relation, "binaryMap", BytesToBytesMap.class);
    long slots = Long.highestOneBit(Math.max(1, 2L * map.numKeys() - 1)) << 1;
    long length = slots * Long.BYTES;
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
    for (long slot = table; slot < record; slot += Long.BYTES) {
      Platform.putLong(base, slot, 0);
    }
    for (var records = map.iterator(); records.hasNext(); ) {
      record = append(records.next(), base, table, record);
    }
  }

  /** Returns where the next record goes. A key's latest row comes first, as in Spark's own. */
  private long append(
      BytesToBytesMap.Location from, @Nullable Object base, long table, long record) {
    Object keyBase = from.getKeyBase();
    int keySize = from.getKeyLength();
    int rowSize = from.getValueLength();
    long hash = RowKeyTable.hash(keyBase, from.getKeyOffset(), keySize);
    long slot =
        RowKeyTable.findSlot(
            base, table, shape.slots(), hash, keyBase, from.getKeyOffset(), keySize);
    long key = record + RowKeyTable.KEY;
    Platform.putLong(base, record, Platform.getLong(base, slot) & RowKeyTable.POSITION_MASK);
    Platform.putInt(base, record + RowKeyTable.KEY_SIZE, keySize);
    Platform.putInt(base, record + RowKeyTable.ROW_SIZE, rowSize);
    Platform.copyMemory(keyBase, from.getKeyOffset(), base, key, keySize);
    Platform.copyMemory(from.getValueBase(), from.getValueOffset(), base, key + keySize, rowSize);
    Platform.putLong(
        base, slot, (hash & ~RowKeyTable.POSITION_MASK) | (record - table) / Long.BYTES);
    return key + keySize + rowSize;
  }
}

package io.weft.spark.broadcast.join;

import static java.util.Objects.requireNonNull;

import io.weft.spark.operators.rows.KeyFilter;
import io.weft.spark.operators.rows.Memory;
import io.weft.spark.shim.Iterators;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.joins.HashedRelation;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import scala.collection.AbstractIterator;

/** Probes a {@link RowKeyTable}; for one thread. Generated code names this class. */
public final class RowKeyRelation implements HashedRelation {
  private final RowKeyTable shape;
  private final TableSource source;
  private final UnsafeRow result;
  private final long slots;
  private final long filterLength;

  private @Nullable TableMemory memory;
  private @Nullable Object base;
  private long table;
  private long filter;

  RowKeyRelation(RowKeyTable shape, TableSource source) {
    this.shape = shape;
    this.source = source;
    this.result = new UnsafeRow(shape.fields());
    this.slots = shape.slots();
    this.filterLength = KeyFilter.length(slots);
  }

  @Override
  public RowKeyRelation asReadOnlyCopy() {
    RowKeyRelation copy = new RowKeyRelation(shape, source);
    copy.bind();
    return copy;
  }

  @Override
  public @Nullable InternalRow getValue(InternalRow key) {
    long slot = find((UnsafeRow) key);
    return slot == 0 ? null : row(RowKeyTable.recordAt(table, slot));
  }

  @Override
  public scala.collection.@Nullable Iterator<InternalRow> get(InternalRow key) {
    long slot = find((UnsafeRow) key);
    return slot == 0 ? null : new Matches(slot);
  }

  @Override
  public boolean keyIsUnique() {
    return shape.unique();
  }

  /** Each key once, and as a copy, which may outlive the table. */
  @Override
  public scala.collection.Iterator<InternalRow> keys() {
    return Iterators.toScala(
        source
            .briefly(bytes -> new RowKeyRelation(shape, user -> bytes).asReadOnlyCopy().allKeys())
            .iterator());
  }

  @Override
  public long estimatedSize() {
    return shape.length();
  }

  /** The table is not this relation's to free. */
  @Override
  public void close() {}

  private List<UnsafeRow> allKeys() {
    return LongStream.range(0, slots)
        .map(number -> Memory.getLong(base, table + number * Long.BYTES))
        .filter(slot -> slot != 0)
        .mapToObj(this::copyOfKey)
        .toList();
  }

  private void bind() {
    TableMemory bound = source.acquire(this);
    base = bound.base();
    table = bound.offset();
    filter = table + shape.length() - filterLength;
    memory = bound;
  }

  private long find(UnsafeRow key) {
    if (memory == null) {
      bind();
    }
    Object keyBase = key.getBaseObject();
    long keyOffset = key.getBaseOffset();
    int keySize = key.getSizeInBytes();
    long hash = RowKeyTable.hash(keyBase, keyOffset, keySize);
    long slot =
        KeyFilter.mayHave(base, filter, filterLength, hash)
            ? Memory.getLong(
                base, RowKeyTable.findSlot(base, table, slots, hash, keyBase, keyOffset, keySize))
            : 0;
    requireNonNull(memory).requireStillMapped();
    return slot;
  }

  private UnsafeRow row(long record) {
    long row = record + RowKeyTable.KEY + Platform.getInt(base, record + RowKeyTable.KEY_SIZE);
    result.pointTo(base, row, Platform.getInt(base, record + RowKeyTable.ROW_SIZE));
    return result;
  }

  private UnsafeRow copyOfKey(long slot) {
    long record = RowKeyTable.recordAt(table, slot);
    UnsafeRow key = new UnsafeRow(shape.keyFields());
    key.pointTo(
        base, record + RowKeyTable.KEY, Platform.getInt(base, record + RowKeyTable.KEY_SIZE));
    return key.copy();
  }

  private final class Matches extends AbstractIterator<InternalRow> {
    private long position;

    Matches(long slot) {
      this.position = slot;
    }

    @Override
    public boolean hasNext() {
      return position != 0;
    }

    @Override
    public InternalRow next() {
      long record = RowKeyTable.recordAt(table, position);
      position = Memory.getLong(base, record);
      requireNonNull(memory).requireStillMapped();
      return row(record);
    }
  }
}

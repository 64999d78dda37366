package io.weft.spark.broadcast.join;

import static java.util.Objects.requireNonNull;

import io.weft.spark.operators.rows.KeyFilter;
import io.weft.spark.operators.rows.Memory;
import io.weft.spark.shim.Iterators;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.joins.LongHashedRelation;
import org.jspecify.annotations.Nullable;
import scala.collection.AbstractIterator;

/**
 * Probes a {@link LongKeyTable}; for one thread. Generated code names this class. It extends
 * Spark's own because partition pruning unpacks several keys from a long only for that.
 */
public final class LongKeyRelation extends LongHashedRelation {
  private static final long serialVersionUID = 1L;
  private static final int SIZE_BITS = 28;

  private final transient LongKeyTable shape;
  private final transient TableSource source;
  private final transient UnsafeRow result;
  private final boolean dense;
  private final long leastKey;
  private final long greatestKey;
  private final int mask;
  private final long filterLength;

  private transient @Nullable TableMemory memory;
  private transient @Nullable Object base;
  private long index;
  private long rows;
  private long filter;

  @SuppressWarnings(
      "NullAway") // Spark's map is never touched, as every method that would is replaced
  LongKeyRelation(LongKeyTable shape, TableSource source) {
    super(shape.fields(), null);
    this.shape = shape;
    this.source = source;
    this.result = new UnsafeRow(shape.fields());
    this.dense = shape.dense();
    this.leastKey = shape.leastKey();
    this.greatestKey = shape.greatestKey();
    this.mask = shape.indexWords() - 2;
    this.filterLength = LongKeyTable.filterLength(dense, shape.indexWords());
  }

  static int firstWord(long key, int mask) {
    long spread = key * 0x9E3779B9L;
    return (int) (spread ^ (spread >> Integer.SIZE)) & mask;
  }

  static long offsetOf(long entry) {
    return entry >>> SIZE_BITS;
  }

  static int sizeOf(long entry) {
    return (int) entry & ((1 << SIZE_BITS) - 1);
  }

  @Override
  public LongKeyRelation asReadOnlyCopy() {
    LongKeyRelation copy = new LongKeyRelation(shape, source);
    copy.bind();
    return copy;
  }

  @Override
  public @Nullable InternalRow getValue(long key) {
    long entry = find(key);
    return entry == 0 ? null : row(entry);
  }

  @Override
  public @Nullable InternalRow getValue(InternalRow key) {
    return key.isNullAt(0) ? null : getValue(key.getLong(0));
  }

  @Override
  public scala.collection.@Nullable Iterator<InternalRow> get(long key) {
    long entry = find(key);
    return entry == 0 ? null : new Matches(entry);
  }

  @Override
  public scala.collection.@Nullable Iterator<InternalRow> get(InternalRow key) {
    return key.isNullAt(0) ? null : get(key.getLong(0));
  }

  @Override
  public boolean keyIsUnique() {
    return shape.unique();
  }

  @Override
  public scala.collection.Iterator<InternalRow> keys() {
    long[] keys =
        source.briefly(
            table -> new LongKeyRelation(shape, user -> table).asReadOnlyCopy().allKeys());
    return Iterators.toScala(
        Arrays.stream(keys).mapToObj(key -> new GenericInternalRow(new Object[] {key})).iterator());
  }

  @Override
  public long estimatedSize() {
    return shape.length();
  }

  /** The table is not this relation's to free. */
  @Override
  public void close() {}

  @Override
  public void writeExternal(java.io.ObjectOutput out) {
    throw new UnsupportedOperationException("a shared join table travels only as its broadcast");
  }

  private long[] allKeys() {
    int step = dense ? 1 : 2;
    return IntStream.range(0, shape.indexWords() / step)
        .filter(slot -> word(slot * step + step - 1) != 0)
        .mapToLong(slot -> dense ? leastKey + slot : word(slot * step))
        .toArray();
  }

  private void bind() {
    TableMemory bound = source.acquire(this);
    base = bound.base();
    index = bound.offset();
    rows = index + (long) shape.indexWords() * Long.BYTES;
    filter = index + shape.length() - filterLength;
    memory = bound;
  }

  private long find(long key) {
    long entry = probe(key);
    requireNonNull(memory).requireStillMapped();
    return entry;
  }

  private long probe(long key) {
    if (memory == null) {
      bind();
    }
    if (key < leastKey || key > greatestKey) {
      return 0;
    }
    if (dense) {
      return word((int) (key - leastKey));
    }
    return KeyFilter.mayHave(base, filter, filterLength, KeyFilter.hash(key)) ? search(key) : 0;
  }

  private long search(long key) {
    int word = firstWord(key, mask);
    long entry = word(word + 1);
    while (entry != 0 && word(word) != key) {
      word = (word + 2) & mask;
      entry = word(word + 1);
    }
    return entry;
  }

  private long word(int number) {
    return Memory.getLong(base, index + (long) number * Long.BYTES);
  }

  private UnsafeRow row(long entry) {
    result.pointTo(base, rows + offsetOf(entry), sizeOf(entry));
    return result;
  }

  private final class Matches extends AbstractIterator<InternalRow> {
    private long entry;

    Matches(long first) {
      this.entry = first;
    }

    @Override
    public boolean hasNext() {
      return entry != 0;
    }

    @Override
    public InternalRow next() {
      UnsafeRow row = row(entry);
      entry = Memory.getLong(base, rows + offsetOf(entry) + sizeOf(entry));
      requireNonNull(memory).requireStillMapped();
      return row;
    }
  }
}

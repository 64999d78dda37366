package io.weft.spark.broadcast.join;

import io.weft.fabric.rank.Wire;
import io.weft.spark.operators.rows.KeyFilter;
import java.io.DataInput;
import java.io.IOException;

/**
 * A table keyed by one long. Its index and rows are laid out as Spark's own, and copied in bulk.
 *
 * <pre>
 * | index | rows, each followed by the entry of its key's next row | {@link KeyFilter}, if sparse |
 *
 * dense index:   an entry for each key from the least to the greatest
 * sparse index:  a power of two of (key, entry) pairs, probed linearly
 * entry:         | row's offset among the rows: 36 bits | row's size: 28 bits |, or zero for none
 * </pre>
 *
 * @param indexWords the index's length in longs
 */
record LongKeyTable(
    long length,
    int fields,
    boolean unique,
    boolean dense,
    long leastKey,
    long greatestKey,
    int indexWords)
    implements TableShape {

  static LongKeyTable readFrom(DataInput in) throws IOException {
    return new LongKeyTable(
        in.readLong(),
        in.readInt(),
        in.readBoolean(),
        in.readBoolean(),
        in.readLong(),
        in.readLong(),
        in.readInt());
  }

  static long filterLength(boolean dense, long indexWords) {
    return dense ? 0 : KeyFilter.length(indexWords / 2);
  }

  @Override
  public byte[] toBytes() {
    return Wire.encode(
        out -> {
          out.writeBoolean(true);
          out.writeLong(length);
          out.writeInt(fields);
          out.writeBoolean(unique);
          out.writeBoolean(dense);
          out.writeLong(leastKey);
          out.writeLong(greatestKey);
          out.writeInt(indexWords);
        });
  }

  @Override
  public LongKeyRelation relation(TableSource source) {
    return new LongKeyRelation(this, source);
  }
}

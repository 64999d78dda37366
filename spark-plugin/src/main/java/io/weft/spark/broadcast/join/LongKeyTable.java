package io.weft.spark.broadcast.join;

import io.weft.fabric.rank.Wire;
import java.io.DataInput;
import java.io.IOException;

/**
 * A table keyed by one long. It is laid out as Spark's own is, so making it is two bulk copies.
 *
 * <pre>
 * | index | rows, each followed by the entry of its key's next row |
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

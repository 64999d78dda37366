package io.weft.spark.broadcast.join;

import io.weft.fabric.rank.Wire;
import org.apache.spark.sql.execution.joins.HashedRelation;

/** All of a join table but its bytes. */
public sealed interface TableShape permits LongKeyTable, RowKeyTable {
  /** A multiple of 8. */
  long length();

  /** A relation that reads nothing until it is probed or copied. */
  HashedRelation relation(TableSource source);

  byte[] toBytes();

  static TableShape fromBytes(byte[] bytes) {
    return Wire.decode(
        bytes, in -> in.readBoolean() ? LongKeyTable.readFrom(in) : RowKeyTable.readFrom(in));
  }
}

package io.weft.fabric.lease;

import io.weft.fabric.rank.Rank;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.io.Serializable;

/**
 * Names a published object in every process.
 *
 * @param catalog random, since another application has ranks of the same names
 */
public record ObjectId(Rank owner, long catalog, long sequence) implements Serializable {
  public void writeTo(DataOutput out) throws IOException {
    out.writeUTF(owner.name());
    out.writeLong(catalog);
    out.writeLong(sequence);
  }

  public static ObjectId readFrom(DataInput in) throws IOException {
    return new ObjectId(new Rank(in.readUTF()), in.readLong(), in.readLong());
  }
}

package io.weft.fabric.rank;

import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Collection;
import java.util.List;

/** A process in the fabric. No two ever have the same name, even one after the other. */
public record Rank(String name) {
  @Override
  public String toString() {
    return name;
  }

  public static void writeAll(Collection<Rank> ranks, DataOutput out) throws IOException {
    out.writeInt(ranks.size());
    for (Rank rank : ranks) {
      out.writeUTF(rank.name());
    }
  }

  public static List<Rank> readAll(DataInputStream in) throws IOException {
    return Wire.readList(in, item -> new Rank(item.readUTF()));
  }
}

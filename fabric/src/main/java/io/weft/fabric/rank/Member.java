package io.weft.fabric.rank;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/**
 * A rank's entry in the directory.
 *
 * @param contacts by transport name
 * @param regions its live regions, by id
 */
public record Member(Rank rank, Map<String, String> contacts, Map<Integer, Exported> regions) {
  /**
   * A region that peers can import.
   *
   * @param keys by transport name
   */
  public record Exported(long size, Map<String, String> keys) {}

  public long committedBytes() {
    return regions.values().stream().mapToLong(Exported::size).sum();
  }

  public void writeTo(DataOutput out) throws IOException {
    out.writeUTF(rank.name());
    writeStrings(contacts, out);
    out.writeInt(regions.size());
    for (Map.Entry<Integer, Exported> region : regions.entrySet()) {
      out.writeInt(region.getKey());
      out.writeLong(region.getValue().size());
      writeStrings(region.getValue().keys(), out);
    }
  }

  public static Member readFrom(DataInput in) throws IOException {
    Rank rank = new Rank(in.readUTF());
    Map<String, String> contacts = readStrings(in);
    Map<Integer, Exported> regions = new HashMap<>();
    for (int left = in.readInt(); left > 0; left--) {
      regions.put(in.readInt(), new Exported(in.readLong(), readStrings(in)));
    }
    return new Member(rank, contacts, regions);
  }

  public static void writeStrings(Map<String, String> strings, DataOutput out) throws IOException {
    out.writeInt(strings.size());
    for (Map.Entry<String, String> entry : strings.entrySet()) {
      out.writeUTF(entry.getKey());
      out.writeUTF(entry.getValue());
    }
  }

  public static Map<String, String> readStrings(DataInput in) throws IOException {
    Map<String, String> strings = new HashMap<>();
    for (int left = in.readInt(); left > 0; left--) {
      strings.put(in.readUTF(), in.readUTF());
    }
    return strings;
  }
}

package io.weft.fabric.rank;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * A rank's entry in the directory.
 *
 * @param contacts by transport name
 * @param regions its live regions, by id
 * @param committedBytes of host memory
 */
public record Member(
    Rank rank,
    Map<String, String> contacts,
    Map<Integer, Exported> regions,
    long committedBytes,
    long deviceBytes) {
  /**
   * A region that peers can import.
   *
   * @param keys by transport name
   */
  public record Exported(long size, Map<String, String> keys) {}

  Member without(Set<Integer> regionIds) {
    Map<Integer, Exported> left = new HashMap<>(regions);
    left.keySet().removeAll(regionIds);
    return new Member(rank, contacts, left, committedBytes, deviceBytes);
  }

  public void writeTo(DataOutput out) throws IOException {
    out.writeUTF(rank.name());
    Wire.writeStrings(contacts, out);
    out.writeInt(regions.size());
    for (Map.Entry<Integer, Exported> region : regions.entrySet()) {
      out.writeInt(region.getKey());
      out.writeLong(region.getValue().size());
      Wire.writeStrings(region.getValue().keys(), out);
    }
    out.writeLong(committedBytes);
    out.writeLong(deviceBytes);
  }

  public static Member readFrom(DataInput in) throws IOException {
    Rank rank = new Rank(in.readUTF());
    Map<String, String> contacts = Wire.readStrings(in);
    Map<Integer, Exported> regions = new HashMap<>();
    for (int left = in.readInt(); left > 0; left--) {
      regions.put(in.readInt(), new Exported(in.readLong(), Wire.readStrings(in)));
    }
    return new Member(rank, contacts, regions, in.readLong(), in.readLong());
  }
}

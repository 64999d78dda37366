package io.weft.fabric.rank;

import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.util.List;

/**
 * What has gone from the directory since some version of it.
 *
 * @param version the directory's now
 * @param departed the ranks that have left
 * @param shrunk the members that have retired a region
 */
public record Changes(long version, List<Rank> departed, List<Rank> shrunk) {
  /** Asks for the version alone. */
  public static final long FROM_NOW = Long.MAX_VALUE;

  public void writeTo(DataOutput out) throws IOException {
    out.writeLong(version);
    Rank.writeAll(departed, out);
    Rank.writeAll(shrunk, out);
  }

  public static Changes readFrom(DataInputStream in) throws IOException {
    return new Changes(in.readLong(), Rank.readAll(in), Rank.readAll(in));
  }
}

package io.weft.fabric.lease;

import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.util.List;

/**
 * What a published object consists of.
 *
 * @param description tells readers what the extents mean
 */
@SuppressWarnings("ArrayRecordComponent") // never compared, and never changed
public record Contents(byte[] description, List<Extent> extents) {
  /** For an object that stands only for its leases. */
  public static final Contents NONE = new Contents(new byte[0], List.of());

  void writeTo(DataOutput out) throws IOException {
    Wire.writeBytes(description, out);
    out.writeInt(extents.size());
    for (Extent extent : extents) {
      out.writeInt(extent.regionId());
      out.writeLong(extent.offset());
      out.writeLong(extent.length());
    }
  }

  static Contents readFrom(DataInputStream in) throws IOException {
    return new Contents(
        Wire.readBytes(in),
        Wire.readList(in, item -> new Extent(item.readInt(), item.readLong(), item.readLong())));
  }
}

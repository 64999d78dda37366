package io.weft.arrow.share;

import io.weft.fabric.FabricException;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Seal;
import io.weft.fabric.rank.Wire;
import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * What a handle knows of its batch. As a descriptor:
 *
 * <pre>
 * | magic and version: 4 | rows: 4 | size: 8 | object id | on a device: 1 | zeros | CRC-32C of all that: 4 |
 * </pre>
 */
public record BatchId(ObjectId object, int rowCount, long sizeInBytes, boolean onDevice) {
  public static final int DESCRIPTOR_LENGTH = 128;

  private static final int MAGIC_AND_VERSION = 0x5746_4201;
  private static final int CHECKSUM_OFFSET = DESCRIPTOR_LENGTH - Integer.BYTES;

  public byte[] toBytes() {
    byte[] fields =
        Wire.encode(
            out -> {
              out.writeInt(MAGIC_AND_VERSION);
              out.writeInt(rowCount);
              out.writeLong(sizeInBytes);
              object.writeTo(out);
              out.writeBoolean(onDevice);
            });
    if (fields.length > CHECKSUM_OFFSET) {
      throw new FabricException(
          "the executor id '" + object.owner() + "' is too long for a handle");
    }
    byte[] descriptor = Arrays.copyOf(fields, DESCRIPTOR_LENGTH);
    return ByteBuffer.wrap(descriptor).putInt(CHECKSUM_OFFSET, checksum(descriptor)).array();
  }

  public static BatchId fromBytes(byte[] descriptor) {
    ByteBuffer bytes = ByteBuffer.wrap(descriptor);
    if (descriptor.length != DESCRIPTOR_LENGTH
        || bytes.getInt(0) != MAGIC_AND_VERSION
        || bytes.getInt(CHECKSUM_OFFSET) != checksum(descriptor)) {
      throw new IllegalArgumentException(
          "these "
              + descriptor.length
              + " bytes are not a shared batch's descriptor, or are damaged");
    }
    return Wire.decode(
        descriptor,
        in -> {
          in.skipNBytes(Integer.BYTES);
          int rowCount = in.readInt();
          long sizeInBytes = in.readLong();
          return new BatchId(ObjectId.readFrom(in), rowCount, sizeInBytes, in.readBoolean());
        });
  }

  private static int checksum(byte[] descriptor) {
    return Seal.checksum(ByteBuffer.wrap(descriptor, 0, CHECKSUM_OFFSET));
  }
}

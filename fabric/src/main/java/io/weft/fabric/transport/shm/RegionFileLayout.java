package io.weft.fabric.transport.shm;

import io.weft.fabric.transport.MappableFile;
import io.weft.nativeloader.Libc;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.UUID;

/**
 * The layout of a shared region's file, little-endian.
 *
 * <pre>
 *   0  +------------------------------+
 *      | magic and layout version     |
 *   8  +------------------------------+
 *      | token, 128 random bits       |
 *  24  +------------------------------+
 *      | unused                       |
 * 4096 +------------------------------+
 *      | the region's bytes           |
 * </pre>
 *
 * The header is complete before the region's key leaves the process.
 */
final class RegionFileLayout {
  static final int DATA_OFFSET = 4096;

  private static final long MAGIC_AND_VERSION = 0x0000_0001_5446_4557L;
  private static final int HEADER_LENGTH = 3 * Long.BYTES;

  private RegionFileLayout() {}

  static void writeHeader(Libc libc, int fd, UUID token) {
    libc.write(fd, header(token), 0);
  }

  /** Whether this is the file that was exported, and long enough to map without SIGBUS. */
  static boolean matches(Libc libc, int fd, UUID token, long regionSize) {
    ByteBuffer found = ByteBuffer.allocateDirect(HEADER_LENGTH);
    return libc.size(fd) >= DATA_OFFSET + regionSize
        && libc.read(fd, found, 0) == HEADER_LENGTH
        && found.equals(header(token));
  }

  static MappableFile describe(Path file, UUID token) {
    byte[] header = fill(ByteBuffer.allocate(HEADER_LENGTH), token).array();
    return new MappableFile(file.toString(), HexFormat.of().formatHex(header), DATA_OFFSET);
  }

  private static ByteBuffer header(UUID token) {
    return fill(ByteBuffer.allocateDirect(HEADER_LENGTH), token);
  }

  private static ByteBuffer fill(ByteBuffer header, UUID token) {
    return header
        .order(ByteOrder.LITTLE_ENDIAN)
        .putLong(MAGIC_AND_VERSION)
        .putLong(token.getMostSignificantBits())
        .putLong(token.getLeastSignificantBits())
        .flip();
  }
}

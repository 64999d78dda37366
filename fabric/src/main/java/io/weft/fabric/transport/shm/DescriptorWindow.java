package io.weft.fabric.transport.shm;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.UseCount;
import io.weft.fabric.memory.Window;
import io.weft.nativeloader.Libc;
import io.weft.nativeloader.NativeCallException;
import java.nio.ByteBuffer;
import java.util.Objects;

/** Reaches a peer's region by pread and pwrite, so that it never counts as this process's size. */
final class DescriptorWindow implements Window {
  private static final int PIECE = 64 << 10;

  /** JNA would copy a whole Java array in and out on every call. */
  private static final ThreadLocal<ByteBuffer> BOUNCE =
      ThreadLocal.withInitial(() -> ByteBuffer.allocateDirect(PIECE));

  private final Libc libc;
  private final int fd;
  private final long size;
  private final UseCount uses;

  /** Takes over {@code fd}. */
  DescriptorWindow(Libc libc, int fd, long size) {
    this.libc = libc;
    this.fd = fd;
    this.size = size;
    this.uses = new UseCount(() -> libc.close(fd));
  }

  @Override
  public long size() {
    return size;
  }

  @Override
  public void get(long offset, ByteBuffer target) {
    inPieces(
        offset,
        target,
        (bounce, index, fileOffset) -> {
          int count = libc.read(fd, bounce, fileOffset);
          target.put(index, bounce, 0, count);
          return count;
        });
  }

  @Override
  public void put(long offset, ByteBuffer source) {
    inPieces(
        offset,
        source,
        (bounce, index, fileOffset) ->
            libc.write(fd, bounce.put(0, source, index, bounce.limit()), fileOffset));
  }

  @Override
  public void close() {
    uses.close();
  }

  private interface Piece {
    /** Copies up to the bounce buffer's limit and returns the count. */
    int copy(ByteBuffer bounce, int bufferIndex, long fileOffset);
  }

  private void inPieces(long offset, ByteBuffer buffer, Piece piece) {
    int length = buffer.remaining();
    Objects.checkFromIndexSize(offset, length, size);
    uses.enter();
    try {
      for (int done = 0; done < length; ) {
        ByteBuffer bounce = BOUNCE.get().limit(Math.min(PIECE, length - done));
        long fileOffset = RegionFileLayout.DATA_OFFSET + offset + done;
        int count = piece.copy(bounce, buffer.position() + done, fileOffset);
        if (count == 0) {
          throw new RegionGoneException("the region's file was truncated");
        }
        done += count;
      }
    } catch (NativeCallException e) {
      throw new FabricException("cannot copy a peer's region: " + e.getMessage(), e);
    } finally {
      uses.exit();
    }
  }
}

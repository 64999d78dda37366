package io.weft.arrow;

import io.weft.fabric.SymmetricBuffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import org.apache.arrow.memory.ArrowBuf;

/**
 * Puts and gets between Arrow buffers, of any allocator, and a {@link SymmetricBuffer}. The Arrow
 * buffer stays the caller's, and its reader and writer indexes do not move.
 */
public final class ArrowTransfers {
  private interface Move {
    CompletableFuture<Void> start(long offset, ByteBuffer piece);
  }

  /** A {@link ByteBuffer} cannot span all of an Arrow buffer. */
  private static final int PIECE = 1 << 30;

  private ArrowTransfers() {}

  /** Puts {@code length} bytes, starting with the one at {@code index} in {@code source}. */
  public static void put(
      SymmetricBuffer buffer, int member, long offset, ArrowBuf source, long index, long length) {
    inPieces(buffer, offset, source, index, length, (at, piece) -> buffer.put(member, at, piece));
  }

  /** Gets {@code length} bytes, starting with the one at {@code index} in {@code target}. */
  public static void get(
      SymmetricBuffer buffer, int member, long offset, ArrowBuf target, long index, long length) {
    inPieces(buffer, offset, target, index, length, (at, piece) -> buffer.get(member, at, piece));
  }

  /**
   * Starts a {@link #put}. It retains {@code source}, which may be closed but not changed
   * meanwhile.
   */
  public static CompletableFuture<Void> putAsync(
      SymmetricBuffer buffer, int member, long offset, ArrowBuf source, long index, long length) {
    return start(
        buffer, offset, source, index, length, (at, piece) -> buffer.putAsync(member, at, piece));
  }

  /** Starts a {@link #get}. It retains {@code target}, which must not be read meanwhile. */
  public static CompletableFuture<Void> getAsync(
      SymmetricBuffer buffer, int member, long offset, ArrowBuf target, long index, long length) {
    return start(
        buffer, offset, target, index, length, (at, piece) -> buffer.getAsync(member, at, piece));
  }

  private static CompletableFuture<Void> start(
      SymmetricBuffer buffer, long offset, ArrowBuf local, long index, long length, Move move) {
    List<CompletableFuture<Void>> pieces = new ArrayList<>();
    inPieces(
        buffer,
        offset,
        local,
        index,
        length,
        (at, piece) -> {
          local.getReferenceManager().retain();
          try {

            pieces.add(move.start(at, piece).whenComplete((done, failure) -> local.close()));
          } catch (RuntimeException | Error e) {
            local.close();
            throw e;
          }
        });
    // Never a piece itself: cancelling that would skip its release.
    return pieces.size() == 1
        ? pieces.get(0).copy()
        : CompletableFuture.allOf(pieces.toArray(CompletableFuture<?>[]::new));
  }

  private static void inPieces(
      SymmetricBuffer buffer,
      long offset,
      ArrowBuf local,
      long index,
      long length,
      BiConsumer<Long, ByteBuffer> move) {
    Objects.checkFromIndexSize(offset, length, buffer.size());
    Objects.checkFromIndexSize(index, length, local.capacity());
    long done = 0;
    do {
      int piece = (int) Math.min(PIECE, length - done);
      move.accept(
          offset + done,
          piece == 0 ? ByteBuffer.allocate(0) : local.nioBuffer(index + done, piece));
      done += piece;
    } while (done < length);
  }
}

package io.weft.fabric.device;

import io.weft.fabric.FabricException;
import io.weft.fabric.StagingBuffer;
import io.weft.fabric.memory.HostWindow;
import io.weft.nativeloader.gpu.GpuDriver;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * Copies through pinned buffers: the host fills or empties one while the device works on another.
 */
final class StreamCopier implements HostCopier {
  private static final int PIECE = 1 << 20;
  private static final int IN_FLIGHT = 2;

  private record Piece(StagingBuffer staging, int position, Streams.Pending copy) {}

  private final Streams streams;
  private final PinnedMemory pinned;

  StreamCopier(Streams streams, PinnedMemory pinned) {
    this.streams = streams;
    this.pinned = pinned;
  }

  @Override
  public void upload(long address, ByteBuffer source) {
    copy(address, source, /* toDevice= */ true);
  }

  @Override
  public void download(long address, ByteBuffer target) {
    if (target.isReadOnly()) {
      throw new ReadOnlyBufferException();
    }
    copy(address, target, /* toDevice= */ false);
  }

  private void copy(long address, ByteBuffer host, boolean toDevice) {
    if (!host.hasRemaining()) {
      return;
    }
    try {
      if (pinned.contains(host)) {
        submit(address, host, toDevice).await();
      } else {
        copyInPieces(address, host.slice(), toDevice);
      }
    } finally {
      Reference.reachabilityFence(host);
    }
  }

  private void copyInPieces(long address, ByteBuffer host, boolean toDevice) {
    Deque<Piece> inFlight = new ArrayDeque<>();
    try {
      for (int done = 0; done < host.limit() || !inFlight.isEmpty(); ) {
        if (done < host.limit() && inFlight.size() < IN_FLIGHT) {
          int length = Math.min(PIECE, host.limit() - done);
          StagingBuffer staging = pinned.borrow(length);
          if (toDevice) {
            staging.bytes().put(0, host, done, length);
          }
          inFlight.add(new Piece(staging, done, submit(address + done, staging.bytes(), toDevice)));
          done += length;
        } else {
          finish(inFlight.remove(), toDevice ? null : host);
        }
      }
    } finally {
      inFlight.forEach(StreamCopier::abandon);
    }
  }

  private static void finish(Piece piece, @Nullable ByteBuffer target) {
    try (StagingBuffer staging = piece.staging()) {
      piece.copy().await();
      if (target != null) {
        target.put(piece.position(), staging.bytes(), 0, staging.bytes().remaining());
      }
    }
  }

  private static void abandon(Piece piece) {
    try {
      finish(piece, null);
    } catch (FabricException e) {
      // The caller hears of the first failure.
    }
  }

  private Streams.Pending submit(long address, ByteBuffer buffer, boolean toDevice) {
    long host = HostWindow.addressOf(buffer);
    int size = buffer.remaining();
    return streams.submit(
        toDevice
            ? (driver, stream) ->
                driver.copy(GpuDriver.Direction.TO_DEVICE, address, host, size, stream)
            : (driver, stream) ->
                driver.copy(GpuDriver.Direction.TO_HOST, host, address, size, stream));
  }
}

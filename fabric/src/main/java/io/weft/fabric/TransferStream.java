package io.weft.fabric;

import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A queue of work that runs in the background, each item complete before the next begins. Methods
 * return at once; a local buffer must be left alone until its item is complete.
 *
 * <p>Once an item fails, later ones are skipped and fail likewise, until {@link #synchronize} has
 * reported the failure. Thread-safe.
 */
public interface TransferStream {
  /** Queues {@link SymmetricBuffer#put(int, long, ByteBuffer)}. */
  CompletableFuture<Void> put(SymmetricBuffer buffer, int member, long offset, ByteBuffer source);

  /** Queues {@link SymmetricBuffer#get(int, long, ByteBuffer)}. */
  CompletableFuture<Void> get(SymmetricBuffer buffer, int member, long offset, ByteBuffer target);

  /** Queues {@link SymmetricBuffer#putFromDevice}. */
  default CompletableFuture<Void> putFromDevice(
      SymmetricBuffer buffer, int member, long offset, DeviceBuffer source) {
    throw new UnsupportedOperationException();
  }

  /** Queues {@link SymmetricBuffer#getToDevice}. */
  default CompletableFuture<Void> getToDevice(
      SymmetricBuffer buffer, int member, long offset, DeviceBuffer target) {
    throw new UnsupportedOperationException();
  }

  /**
   * Queues a wait for the work, such as kernels, that is on a {@code CUstream} or {@code
   * hipStream_t} of this process's {@link Device} now. A put or a barrier that follows is so
   * ordered after that work.
   */
  default CompletableFuture<Void> after(long deviceStream) {
    throw new UnsupportedOperationException();
  }

  /** Queues a local copy of {@code source}'s remaining bytes. Neither position moves. */
  CompletableFuture<Void> copy(ByteBuffer source, ByteBuffer target);

  /**
   * Queues a {@link Team#barrier}, which does not wait for other streams. Until it is complete,
   * call no collective but that one.
   */
  CompletableFuture<Void> barrier();

  /**
   * Queues a callback, which gets null, or the failure of earlier work. It runs on the stream's
   * thread, so it must not wait for this stream. If it throws, the stream fails.
   */
  void whenDone(Consumer<@Nullable Throwable> callback);

  /** Waits for the work queued so far, and throws its first failure. */
  void synchronize();
}

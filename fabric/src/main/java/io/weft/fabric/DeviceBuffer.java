package io.weft.fabric;

import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;

/**
 * Memory on this process's {@link Device}. The host reaches it only by copies. Methods throw {@link
 * IndexOutOfBoundsException} for a range outside it, {@link IllegalStateException} after {@link
 * #close}, and {@link FabricException} if the device fails. Copies do not wait for a job's kernels.
 * Thread-safe.
 */
public interface DeviceBuffer extends AutoCloseable {
  /** For kernels and other libraries, until this is closed. The host must never dereference it. */
  long address();

  /** In bytes. */
  long size();

  /** A part of the same memory. It ends with this buffer, and closing it does nothing. */
  DeviceBuffer slice(long offset, long length);

  /** Returns once the remaining bytes of {@code source} are here. Its position does not move. */
  void upload(long offset, ByteBuffer source);

  /** Returns once the remaining bytes of {@code target} are filled. Its position does not move. */
  void download(long offset, ByteBuffer target);

  /**
   * Starts a copy of all of this to {@code target}, which has the same size and does not overlap.
   * The result also completes, exceptionally, if the device fails.
   */
  CompletableFuture<Void> copyTo(DeviceBuffer target);

  /**
   * Lets go of the memory once Weft's copies have ended, and, if its address was asked for, all
   * other work on the device. Closing twice is harmless.
   */
  @Override
  void close();
}

package io.weft.fabric;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Tasks that run at the same time and reach each other's memory. Each is a <em>member</em>,
 * numbered from 0; two tasks of one executor are two members.
 *
 * <h2>Collectives</h2>
 *
 * {@link #allocate}, {@link #register}, their kin for the device, {@link #barrier}, {@link #sync},
 * {@link #allGather} and {@link #broadcast} are <em>collective</em>: every member calls them in the
 * same order, from one thread at a time. If a member dies, leaves, calls another collective or does
 * not come within the team's time-out, they throw a {@link TeamException} that names it, and so
 * does every later one. All other methods are thread-safe and need no other member to take part.
 *
 * <h2>Memory ordering</h2>
 *
 * <ol>
 *   <li>A blocking put or get is <em>complete</em> when it returns. A non-blocking one is complete
 *       when its future is, or when {@code quiet} on its context returns. Until then its local
 *       buffer must be left alone, and it is ordered against nothing.
 *   <li>{@code fence} orders: a context's earlier operations take effect before its later ones.
 *   <li>Atomic operations and signals are sequentially consistent. Whoever sees the value that one
 *       wrote also sees what its thread had completed before, and the data of a put-with-signal.
 *   <li>After a collective, every member sees what each had completed before it. {@link #barrier}
 *       first completes all non-blocking operations and streams; the other collectives do not.
 *   <li>Loads and stores through a direct view count as blocking gets and puts.
 *   <li>Any other overlapping accesses, one of them a write, race: each byte read is old or new.
 * </ol>
 *
 * <p>After {@link #close}, methods throw {@link IllegalStateException}. A member that is out of
 * range is an {@link IndexOutOfBoundsException}.
 */
public interface Team extends AutoCloseable {
  /** The most bytes that {@link #setUserContext} takes. */
  int MAX_USER_CONTEXT = 1024;

  /** This member's number, which is its task's partition. */
  int rank();

  /** The number of members. */
  int size();

  /**
   * Collective: gives every member a zeroed copy of {@code size} bytes in its heap. The caller
   * closes the buffer, or else closing the team does.
   *
   * @throws TeamException on every member, if they disagree on the size or one has no room; the
   *     team stays usable
   */
  SymmetricBuffer allocate(long size);

  /**
   * Collective: makes the remaining bytes of each member's own direct buffer its copy, in place.
   * Members in other processes cannot map such memory, so its process serves their accesses.
   *
   * <p>The memory stays the caller's, who must keep it valid until the result is closed. Closing
   * withdraws it at once, so meet in a {@link #barrier} first. Atomic operations need it to start
   * at a multiple of 8.
   *
   * @throws TeamException on every member, if they disagree on the size or one's memory is not
   *     direct and writable; the team stays usable
   */
  SymmetricBuffer register(ByteBuffer memory);

  /**
   * Collective: as {@link #allocate}, on each member's {@link Device}. The buffer has no signals,
   * atomic operations or direct views; keep those in another.
   *
   * @throws TeamException on every member, also if one has no GPU
   */
  default SymmetricBuffer allocateOnDevice(long size) {
    throw new UnsupportedOperationException();
  }

  /** Collective: as {@link #register}, for a buffer like that of {@link #allocateOnDevice}. */
  default SymmetricBuffer registerOnDevice(DeviceBuffer memory) {
    throw new UnsupportedOperationException();
  }

  /** Collective: completes the work of all contexts and streams, then waits for everyone. */
  void barrier();

  /** Collective: waits for everyone, and completes nothing. It matches others' {@link #barrier}. */
  void sync();

  /** Collective: returns every member's value, by rank. Lengths may differ. */
  List<byte[]> allGather(byte[] value);

  /** Collective: returns the value of member {@code root}. The others' values are ignored. */
  byte[] broadcast(int root, byte @Nullable [] value);

  /** {@link TeamContext#fence} on the context that buffers use by default. */
  void fence();

  /** {@link TeamContext#quiet} on the context that buffers use by default. */
  void quiet();

  /**
   * A context for {@link SymmetricBuffer#on}. The caller closes it, or else closing the team does.
   */
  TeamContext newContext();

  /** The next of the team's streams, which are handed out in turn and end with the team. */
  TransferStream nextStream();

  /**
   * Borrows a direct buffer from a pool, page-locked, up to 64 MiB in all, once this process uses
   * its GPU. The caller closes it.
   */
  StagingBuffer borrowStaging(int size);

  /** How this member reaches {@code member}. */
  Reach reach(int member);

  /** Whether {@code member} still answers and has not left the team. */
  boolean canReach(int member);

  /** Replaces the few bytes that other members can read with {@link #userContext}. */
  void setUserContext(byte[] value);

  /** What {@code member} last set, whole; empty at first. */
  byte[] userContext(int member);

  /**
   * This member's requests so far, by kind. Accesses of a single primitive or word in mapped memory
   * are left out, since timing them would cost more than they do.
   */
  Map<Timing.Kind, Timing> timings();

  /**
   * Completes this member's work, closes what it has left open, and leaves. It does not wait for
   * the others, who can use its allocated copies until they have closed theirs. The end of the task
   * closes the team too. Closing twice is harmless.
   *
   * @throws TeamException if a non-blocking operation failed and nothing has reported that yet
   */
  @Override
  void close();
}

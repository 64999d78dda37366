package io.weft.spark.python;

import io.weft.arrow.share.BatchId;
import io.weft.fabric.FabricException;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.memory.Daemons;
import io.weft.fabric.rank.PeerLostException;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.python.desk.HostValueDesk;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Copies of batches that this host cannot map, one for all of its processes. They are a cache: one
 * that has no lease goes when the heap needs room, or after a while, and any goes with its
 * original.
 */
final class FetchedCopies implements AutoCloseable {
  private static final Duration POLL = Duration.ofMillis(20);
  private static final Duration LONGEST_IDLE = Duration.ofMinutes(10);
  private static final int CHECKS_PER_SECOND = 64;
  private static final int PIECE = 2 << 20;

  private record Copy(HostValue name, ObjectId original, BatchId id) {}

  private final WeftRuntime runtime;
  private final Leases leases;
  private final Queue<Copy> own = new ConcurrentLinkedQueue<>();

  /** Its own thread, since an original's owner may be slow to answer. */
  private final ScheduledExecutorService checker =
      Executors.newSingleThreadScheduledExecutor(Daemons.named("weft-python-copies"));

  private final AtomicBoolean checking = new AtomicBoolean();
  private final AtomicLong fetchedBytes = new AtomicLong();

  FetchedCopies(WeftRuntime runtime) {
    this.runtime = runtime;
    this.leases = runtime.leases();
    runtime.fabric().heap().addEvictor(this::dropOneUnused);
  }

  /** A lease on the host's copy, which the caller closes; empty if the heap has no room for one. */
  Optional<Lease> lease(BatchId id, Lease original) {
    HostValue name = new HostValue(runtime, "copy " + id.object());
    while (true) {
      HostValueDesk.Reply reply = name.find();
      if (reply.advice() == HostValueDesk.Status.MAKE) {
        return make(name, id, original);
      }
      for (BatchId copy : reply.values()) {
        try {
          return Optional.of(leases.take(copy.object()));
        } catch (ObjectReleasedException | PeerLostException gone) {
          name.drop(copy);
        }
      }
      if (checker.isShutdown()) {
        throw new FabricException("Weft has stopped");
      }
      LockSupport.parkNanos(POLL.toNanos());
    }
  }

  long fetchedBytes() {
    return fetchedBytes.get();
  }

  @Override
  public void close() {
    checker.shutdownNow();
  }

  @SuppressWarnings("FutureReturnValueIgnored") // check() throws nothing
  private Optional<Lease> make(HostValue name, BatchId id, Lease original) {
    Lease lease = null;
    try {
      BatchId copy =
          new BatchId(fetch(original), id.rowCount(), id.sizeInBytes(), /* onDevice= */ false);
      lease = leases.take(copy.object());
      own.add(new Copy(name, id.object(), copy));
      if (!checking.getAndSet(true)) {
        checker.scheduleWithFixedDelay(this::check, 1, 1, TimeUnit.SECONDS);
      }
      name.put(copy);
      return Optional.of(lease);
    } catch (HeapFullException full) {
      name.giveUpClaim();
      return Optional.empty();
    } catch (RuntimeException | Error e) {
      if (lease != null) {
        lease.close();
      }
      name.giveUpClaim();
      throw e;
    }
  }

  private ObjectId fetch(Lease original) throws HeapFullException {
    Contents wanted = ExportedBuffers.withoutRepeats(original.contents());
    long size = wanted.extents().stream().mapToLong(extent -> Heap.align(extent.length())).sum();
    Block block = runtime.fabric().heap().allocateEvicting(size);
    try {
      List<Extent> extents = new ArrayList<>();
      ByteBuffer piece = ByteBuffer.allocate((int) Math.min(PIECE, size));
      long position = 0;
      for (Extent extent : wanted.extents()) {
        for (long done = 0; done < extent.length(); done += PIECE) {
          piece.clear().limit((int) Math.min(PIECE, extent.length() - done));
          original.get(List.of(new Lease.Read(extent, done, piece)));
          block.put(position + done, piece);
        }
        extents.add(
            extent.length() == 0 ? Extent.EMPTY : Extent.in(block, position, extent.length()));
        position += Heap.align(extent.length());
      }
      original.verifyReads();
      fetchedBytes.addAndGet(size);
      return leases.publish(new Contents(wanted.description(), extents), block::free);
    } catch (RuntimeException | Error e) {
      block.free();
      throw e;
    }
  }

  /** The driver's record is left for the next reader to correct, as an allocation is waiting. */
  private boolean dropOneUnused() {
    Optional<Copy> unused =
        own.stream().filter(copy -> leases.idleTime(copy.id().object()).isPresent()).findFirst();
    unused.ifPresent(copy -> leases.release(copy.id().object()));
    return unused.isPresent();
  }

  private void check() {
    for (int left = Math.min(CHECKS_PER_SECOND, own.size()); left > 0; left--) {
      Copy copy = own.element();
      try {
        if (isWanted(copy)) {
          own.add(copy);
        } else {
          copy.name().drop(copy.id());
        }
      } catch (RuntimeException unreachableForNow) {
        own.add(copy);
      }
      own.remove();
    }
  }

  private boolean isWanted(Copy copy) {
    try {
      leases.take(copy.original()).close();
    } catch (ObjectReleasedException | PeerLostException gone) {
      return false;
    }
    return leases.isPublished(copy.id().object())
        && leases
            .idleTime(copy.id().object())
            .filter(idle -> idle.compareTo(LONGEST_IDLE) > 0)
            .isEmpty();
  }
}

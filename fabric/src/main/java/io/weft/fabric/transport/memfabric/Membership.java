package io.weft.fabric.transport.memfabric;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.StagingBuffer;
import io.weft.fabric.memory.Daemons;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.StagingPool;
import io.weft.fabric.memory.UseCount;
import io.weft.fabric.transport.UnreachableException;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.memfabric.Smem;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;

/** This process's one place in a MemFabric world, and its copies. */
final class Membership implements AutoCloseable {
  /** The library takes a minute and a half to give up on a dead peer, whatever its settings. */
  private static final Duration PATIENCE = Duration.ofSeconds(10);

  private static final int PIECE = 2 << 20;
  private static final AtomicBoolean JOINED = new AtomicBoolean();
  private static final System.Logger LOG = System.getLogger(Membership.class.getName());

  private final Smem smem;
  private final long handle;
  private final UseCount uses = new UseCount(this::leave);
  private final StagingPool staging = new StagingPool(ByteBuffer::allocateDirect);
  private final Executor copiers = Executors.newCachedThreadPool(Daemons.named("weft-memfabric"));

  /** By rank, a copy that was given up and has not returned yet. */
  private final Map<Integer, CompletableFuture<Void>> stuck = new ConcurrentHashMap<>();

  Membership(Smem smem, Smem.Seat seat) throws UnreachableException {
    if (JOINED.getAndSet(true)) {
      throw new UnreachableException("a process can be only one rank of MemFabric");
    }
    this.smem = smem;
    try {
      this.handle = smem.join(seat);
    } catch (NativeCallException e) {
      JOINED.set(false);
      throw new UnreachableException(String.valueOf(e.getMessage()), e);
    }
  }

  /** Keeps the world, also past a close, until the result has been run. */
  Runnable retain() {
    uses.enter();
    return uses::exit;
  }

  long baseOf(int rank, boolean onDevice) {
    uses.enter();
    try {
      return smem.baseOf(handle, rank, onDevice);
    } catch (NativeCallException e) {
      throw new FabricException(String.valueOf(e.getMessage()), e);
    } finally {
      uses.exit();
    }
  }

  /** Copies through buffers of its own, since a get that is given up may still write to them. */
  void copy(int rank, long global, ByteBuffer host, boolean isPut) {
    for (int done = 0; done < host.remaining(); ) {
      int length = Math.min(PIECE, host.remaining() - done);
      StagingBuffer piece = staging.borrow(length);
      if (isPut) {
        piece.bytes().put(0, host, host.position() + done, length);
      }
      CompletableFuture<Void> copy = start(rank, global + done, piece.bytes(), isPut);
      await(rank, copy, /* mayGiveUp= */ !isPut);
      if (!isPut) {
        host.put(host.position() + done, piece.bytes(), 0, length);
      }
      piece.close();
      done += length;
    }
  }

  @Override
  public void close() {
    uses.close();
  }

  private CompletableFuture<Void> start(int rank, long global, ByteBuffer direct, boolean isPut) {
    stuck.values().removeIf(CompletableFuture::isDone);
    if (stuck.containsKey(rank)) {
      throw silent(rank);
    }
    uses.enter();
    return CompletableFuture.runAsync(
        () -> {
          try {
            if (isPut) {
              smem.put(handle, global, HostWindow.addressOf(direct), direct.remaining());
            } else {
              smem.get(handle, global, HostWindow.addressOf(direct), direct.remaining());
            }
          } finally {
            Reference.reachabilityFence(direct);
            uses.exit();
          }
        },
        copiers);
  }

  /** A put is never given up, since it could land after its caller has freed the space. */
  private void await(int rank, CompletableFuture<Void> copy, boolean mayGiveUp) {
    try {
      if (mayGiveUp) {
        copy.get(PATIENCE.toMillis(), TimeUnit.MILLISECONDS);
      } else {
        copy.join();
      }
    } catch (TimeoutException e) {
      stuck.put(rank, copy);
      throw silent(rank);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new FabricException("interrupted while copying over MemFabric", e);
    } catch (ExecutionException | CompletionException e) {
      throw new FabricException(
          String.valueOf(requireNonNull(e.getCause()).getMessage()), e.getCause());
    }
  }

  private static FabricException silent(int rank) {
    return new FabricException(
        "MemFabric's rank " + rank + " did not answer within " + PATIENCE.toSeconds() + " s");
  }

  private void leave() {
    try {
      smem.leave(handle);
    } catch (NativeCallException e) {
      // The store's process often ends first.
      LOG.log(System.Logger.Level.DEBUG, "Weft cannot leave MemFabric in order", e);
    } finally {
      JOINED.set(false);
    }
  }
}

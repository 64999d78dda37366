package io.weft.fabric.team;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.DeviceBuffer;
import io.weft.fabric.FabricException;
import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.fabric.Timing;
import io.weft.fabric.TransferStream;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.device.Streams;
import io.weft.fabric.memory.Transfer;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A stream as a queue that one background thread at a time works off. */
final class QueuedStream implements TransferStream {
  private final Team team;
  private final Runnable requireOpen;
  private final Supplier<Optional<LocalDevice>> gpu;
  private final Timings timings;
  private final Executor workers;
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
  private CompletableFuture<Void> last = CompletableFuture.completedFuture(null);
  private volatile @Nullable Thread worker;
  private volatile boolean abandoned;

  QueuedStream(
      Team team,
      Runnable requireOpen,
      Supplier<Optional<LocalDevice>> gpu,
      Timings timings,
      Executor workers) {
    this.gpu = gpu;
    this.team = team;
    this.requireOpen = requireOpen;
    this.timings = timings;
    this.workers = workers;
  }

  @Override
  public CompletableFuture<Void> put(
      SymmetricBuffer buffer, int member, long offset, ByteBuffer source) {
    ByteBuffer bytes = source.slice();
    return submit(() -> buffer.put(member, offset, bytes));
  }

  @Override
  public CompletableFuture<Void> get(
      SymmetricBuffer buffer, int member, long offset, ByteBuffer target) {
    ByteBuffer bytes = target.slice();
    return submit(() -> buffer.get(member, offset, bytes));
  }

  @Override
  public CompletableFuture<Void> copy(ByteBuffer source, ByteBuffer target) {
    ByteBuffer from = source.slice();
    ByteBuffer to = target.slice();
    return submit(
        () -> {
          long start = System.nanoTime();
          to.put(0, from, 0, from.remaining());
          timings.add(Timing.Kind.COPY, from.remaining(), start);
        });
  }

  @Override
  public CompletableFuture<Void> putFromDevice(
      SymmetricBuffer buffer, int member, long offset, DeviceBuffer source) {
    return submit(() -> buffer.putFromDevice(member, offset, source));
  }

  @Override
  public CompletableFuture<Void> getToDevice(
      SymmetricBuffer buffer, int member, long offset, DeviceBuffer target) {
    return submit(() -> buffer.getToDevice(member, offset, target));
  }

  @Override
  public CompletableFuture<Void> after(long deviceStream) {
    requireOpen.run();
    Streams.Pending work =
        gpu.get().orElseThrow(LocalDevice::absent).gpu().streams().after(deviceStream);
    // Also if the item is skipped, since the event must be waited for.
    CompletableFuture<Void> ended = CompletableFuture.runAsync(work::await, workers);
    return submit(() -> Transfer.await(ended));
  }

  @Override
  public CompletableFuture<Void> barrier() {
    return submit(team::barrier);
  }

  @Override
  public void whenDone(Consumer<@Nullable Throwable> callback) {
    requireNonNull(callback);
    enqueue(() -> callback.accept(failure.get()));
  }

  @Override
  public void synchronize() {
    requireOpen.run();
    drain();
  }

  /** Waits for the queue. Each item has its own time-out, and notices a cancelled task. */
  void drain() {
    if (isWorking()) {
      throw new IllegalStateException("a stream's callback cannot wait for that stream");
    }
    settle();
    Throwable failed = failure.getAndSet(null);
    if (failed instanceof RuntimeException unchecked) {
      throw unchecked;
    }
    if (failed != null) {
      throw new FabricException("a stream failed: " + failed, failed);
    }
  }

  /** Waits for the queue, and leaves any failure to be reported later. */
  void settle() {
    // Not interruptible: the caller may free the items' buffers as soon as this returns.
    tail().join();
  }

  /** Whether the calling thread is running one of this stream's items. */
  boolean isWorking() {
    return Thread.currentThread().equals(worker);
  }

  /** Skips the work that has not begun. */
  void abandon() {
    abandoned = true;
  }

  private synchronized CompletableFuture<Void> tail() {
    return last;
  }

  private CompletableFuture<Void> submit(Runnable work) {
    CompletableFuture<Void> result = new CompletableFuture<>();
    enqueue(
        () -> {
          if (abandoned) {
            failure.compareAndSet(null, new IllegalStateException("the team is closed"));
          }
          if (failure.get() == null) {
            runRecordingFailure(work);
          }
          Throwable failed = failure.get();
          if (failed == null) {
            result.complete(null);
          } else {
            result.completeExceptionally(failed);
          }
        });
    return result;
  }

  private synchronized void enqueue(Runnable item) {
    requireOpen.run();
    last =
        last.thenRunAsync(
            () -> {
              worker = Thread.currentThread();
              runRecordingFailure(item);
              worker = null;
            },
            workers);
  }

  private void runRecordingFailure(Runnable work) {
    try {
      work.run();
    } catch (Throwable e) {
      // Throwable, since Scala's callbacks can throw checked exceptions.
      failure.compareAndSet(null, e);
    }
  }
}

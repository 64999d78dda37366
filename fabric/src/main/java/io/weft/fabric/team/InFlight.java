package io.weft.fabric.team;

import io.weft.fabric.TeamContext;
import io.weft.fabric.TeamException;
import io.weft.fabric.memory.Transfer;
import java.lang.invoke.VarHandle;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A member's non-blocking operations that are not complete yet, in all of its contexts. */
final class InFlight {
  /**
   * One operation.
   *
   * @param abandon makes it leave the caller's buffer alone from now on
   * @param ended once its outcome is recorded
   * @param settled once the job's future is complete too, and its callbacks have run
   */
  private record Operation(
      Context context,
      Object buffer,
      int member,
      Runnable abandon,
      CompletableFuture<Void> ended,
      CompletableFuture<Void> settled) {}

  /** A task that starts puts in a loop must not queue its whole data set in the JVM's heap. */
  private static final int MOST_OPERATIONS = 256;

  /** Whether this thread is running a job's callback. */
  private static final ThreadLocal<Boolean> IN_CALLBACK = ThreadLocal.withInitial(() -> false);

  private final Members members;
  private final Executor callbacks;
  private final Set<Operation> operations = new LinkedHashSet<>();
  private final Set<Context> contexts = ConcurrentHashMap.newKeySet();

  InFlight(Members members, Executor callbacks) {
    this.members = members;
    this.callbacks = callbacks;
  }

  Context newContext() {
    Context context = new Context();
    contexts.add(context);
    return context;
  }

  Context own(TeamContext context) {
    if (context instanceof Context own && own.team() == this) {
      return own;
    }
    throw new IllegalArgumentException("the context belongs to another team or member");
  }

  /**
   * Starts {@code second} once {@code first} has succeeded. Cancelling the result stops the first.
   */
  CompletableFuture<Void> chain(
      CompletableFuture<Void> first, Supplier<CompletableFuture<Long>> second) {
    // Not on the network thread: a message may have to connect first.
    Executor executor = first.isDone() ? Runnable::run : callbacks;
    return new Transfer(() -> first.cancel(false))
        .follow(first.thenComposeAsync(done -> second.get(), executor));
  }

  void quietAll() {
    settle(operation -> true);
    contexts.forEach(Context::throwFailure);
  }

  /** Waits for the operations on {@code buffer}. Their contexts report any failure. */
  void settleBuffer(Object buffer) {
    settle(operation -> operation.buffer().equals(buffer));
  }

  /** However this ends, none of the chosen operations goes on. */
  private void settle(Predicate<Operation> chosen) {
    List<Operation> waitedFor;
    synchronized (operations) {
      waitedFor = operations.isEmpty() ? List.of() : operations.stream().filter(chosen).toList();
    }
    try {
      waitedFor.forEach(this::await);
    } catch (RuntimeException | Error e) {
      waitedFor.forEach(operation -> operation.abandon().run());
      throw e;
    }
    VarHandle.fullFence();
  }

  private void await(Operation operation) {
    // A callback that waited for callbacks could wait for itself.
    if (!members.waiter().untilDone(IN_CALLBACK.get() ? operation.ended() : operation.settled())) {
      throw members.silent(operation.member());
    }
  }

  private void awaitRoom() {
    Operation oldest;
    synchronized (operations) {
      oldest = operations.size() < MOST_OPERATIONS ? null : operations.iterator().next();
    }
    if (oldest != null) {
      await(oldest);
    }
  }

  /** The operations that one fence or quiet covers. */
  final class Context implements TeamContext {
    private final AtomicReference<@Nullable TeamException> failure = new AtomicReference<>();
    private volatile boolean closed;

    /** Starts an operation, and returns the job's future of it. */
    @SuppressWarnings("FutureReturnValueIgnored") // the outcome goes to the result
    CompletableFuture<Void> start(
        Object buffer, int member, Supplier<CompletableFuture<Void>> begin, Runnable succeeded) {
      requireOpen();
      awaitRoom();
      CompletableFuture<Void> transfer = begin.get();
      if (transfer.isDone() && !transfer.isCompletedExceptionally()) {
        succeeded.run();
        return CompletableFuture.completedFuture(null);
      }
      Operation operation =
          new Operation(
              this,
              buffer,
              member,
              () -> transfer.cancel(false),
              new CompletableFuture<>(),
              new CompletableFuture<>());
      synchronized (operations) {
        operations.add(operation);
      }
      CompletableFuture<Void> result = new CompletableFuture<>();
      transfer.whenCompleteAsync(
          (done, error) -> finish(operation, error, succeeded, result), callbacks);
      return result;
    }

    private void finish(
        Operation operation,
        @Nullable Throwable error,
        Runnable succeeded,
        CompletableFuture<Void> result) {
      TeamException failed = error == null ? null : members.unreachable(operation.member(), error);
      if (failed == null) {
        succeeded.run();
      } else {
        failure.compareAndSet(null, failed);
      }
      operation.ended().complete(null);
      IN_CALLBACK.set(true);
      try {
        if (failed == null) {
          result.complete(null);
        } else {
          result.completeExceptionally(failed);
        }
      } finally {
        IN_CALLBACK.remove();
        synchronized (operations) {
          operations.remove(operation);
        }
        operation.settled().complete(null);
      }
    }

    @Override
    public void fence() {
      // Messages to one peer may be served in any order, so only completion orders them.
      quiet();
    }

    @Override
    public void quiet() {
      requireOpen();
      settle(operation -> operation.context() == this);
      throwFailure();
    }

    @Override
    public void close() {
      if (contexts.remove(this)) {
        try {
          quiet();
        } finally {
          closed = true;
        }
      }
    }

    private InFlight team() {
      return InFlight.this;
    }

    private void requireOpen() {
      if (closed) {
        throw new IllegalStateException("the context is closed");
      }
    }

    private void throwFailure() {
      TeamException failed = failure.getAndSet(null);
      if (failed != null) {
        throw new TeamException(
            "a non-blocking operation failed: " + failed.getMessage(), failed.members(), failed);
      }
    }
  }

  /** Completes everything, and ends all contexts. */
  void close() {
    try {
      quietAll();
    } finally {
      contexts.forEach(context -> context.closed = true);
      contexts.clear();
    }
  }
}

package io.weft.fabric.team;

import io.weft.fabric.FabricException;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Waits within a team's time-out, without keeping a core from the member that it waits for. */
final class Waiter {
  private static final int SPINS = 100;
  private static final long YIELD_NANOS = TimeUnit.MICROSECONDS.toNanos(200);
  private static final long LONGEST_PARK_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
  private static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  private final long timeoutNanos;
  private final Runnable checkCancelled;

  Waiter(Duration timeout, Runnable checkCancelled) {
    // Unlike toNanos(), this saturates.
    this.timeoutNanos = TimeUnit.NANOSECONDS.convert(timeout);
    this.checkCancelled = checkCancelled;
  }

  /**
   * Spins, then yields, then sleeps.
   *
   * @param hopeless asked now and then during a long wait
   * @return false if the wait is hopeless or timed out
   */
  @SuppressWarnings("ThreadPriorityCheck") // members may outnumber cores
  boolean until(BooleanSupplier done, BooleanSupplier hopeless) {
    for (int spin = 0; spin < SPINS; spin++) {
      if (done.getAsBoolean()) {
        return true;
      }
      Thread.onSpinWait();
    }
    long start = System.nanoTime();
    long nextCheck = CHECK_NANOS;
    while (!done.getAsBoolean()) {
      long waited = System.nanoTime() - start;
      if (waited < YIELD_NANOS) {
        Thread.yield();
      } else if (waited < nextCheck) {
        LockSupport.parkNanos(Math.min(waited / 8, LONGEST_PARK_NANOS));
      } else if (hasExpired(start) || hopeless.getAsBoolean()) {
        return done.getAsBoolean();
      } else {
        nextCheck = waited + CHECK_NANOS;
      }
    }
    return true;
  }

  /** Waits for the future to end, however it does. Returns false if the time-out came first. */
  boolean untilDone(CompletableFuture<?> future) {
    long start = future.isDone() ? 0 : System.nanoTime();
    while (!future.isDone()) {
      if (hasExpired(start)) {
        return false;
      }
      try {
        future.get(CHECK_NANOS, TimeUnit.NANOSECONDS);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      } catch (ExecutionException | CancellationException | TimeoutException e) {
        // The caller asks the future how it ended.
      }
    }
    return true;
  }

  /** Throws if the task was cancelled or the thread interrupted. */
  boolean hasExpired(long startNanos) {
    checkCancelled();
    return System.nanoTime() - startNanos >= timeoutNanos;
  }

  void checkCancelled() {
    checkCancelled.run();
    if (Thread.currentThread().isInterrupted()) {
      throw new FabricException("interrupted while waiting for the team");
    }
  }

  String timeoutText() {
    return TimeUnit.NANOSECONDS.toMillis(timeoutNanos) / 1000.0 + " s";
  }
}

package io.weft.fabric.memory;

import java.util.concurrent.atomic.AtomicInteger;

/** Puts off releasing a resource until it is closed and no thread is using it. */
public final class UseCount {
  private static final int CLOSED = Integer.MIN_VALUE;

  /** The sign bit says closed, and the rest counts the users. */
  private final AtomicInteger state = new AtomicInteger();

  private final Runnable release;

  public UseCount(Runnable release) {
    this.release = release;
  }

  /** Begins a use, which the caller must {@link #exit}. */
  public void enter() {
    int seen;
    do {
      seen = state.get();
      if (seen < 0) {
        throw new RegionGoneException("the region is closed");
      }
    } while (!state.compareAndSet(seen, seen + 1));
  }

  public void exit() {
    if (state.decrementAndGet() == CLOSED) {
      release.run();
    }
  }

  public void close() {
    if (state.getAndUpdate(seen -> seen | CLOSED) == 0) {
      release.run();
    }
  }
}

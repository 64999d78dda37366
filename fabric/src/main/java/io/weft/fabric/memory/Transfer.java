package io.weft.fabric.memory;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** A copy in the background. Once it is complete or cancelled, it leaves its local buffer alone. */
public final class Transfer extends CompletableFuture<Void> {
  private final Runnable stop;

  /**
   * {@code stop} runs before a cancellation shows, and must return only when the copy has stopped.
   */
  public Transfer(Runnable stop) {
    this.stop = stop;
  }

  /** Waits for a copy that cannot be stopped, and throws its failure as it is. */
  public static <T> T await(CompletableFuture<T> copy) {
    try {
      return copy.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException failure ? failure : e;
    }
  }

  /** Ends as {@code work} does. */
  @SuppressWarnings("FutureReturnValueIgnored") // the outcome goes to this
  public Transfer follow(CompletableFuture<?> work) {
    work.whenComplete(
        (result, failure) -> {
          if (failure == null) {
            complete(null);
          } else {
            completeExceptionally(failure);
          }
        });
    return this;
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    stop.run();
    return super.cancel(mayInterruptIfRunning);
  }
}

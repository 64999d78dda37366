package io.weft.fabric.rank;

import io.weft.fabric.FabricException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/** Waiting for peers. */
public final class Replies {
  private Replies() {}

  /** Waits for a call, and throws its failure as it is. An interrupt cancels the call. */
  public static <T> T await(CompletableFuture<T> call) {
    try {
      return call.get();
    } catch (InterruptedException e) {
      call.cancel(false);
      Thread.currentThread().interrupt();
      throw new FabricException("interrupted while waiting for a peer", e);
    } catch (ExecutionException e) {
      throw e.getCause() instanceof FabricException failure
          ? failure
          : new FabricException("a peer's reply is damaged: " + e.getCause(), e.getCause());
    }
  }
}

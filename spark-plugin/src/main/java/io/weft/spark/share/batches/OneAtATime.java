package io.weft.spark.share.batches;

import java.util.Iterator;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Closes each batch when the next is taken, so that a task holds one however many it reads. */
public final class OneAtATime<T> implements Iterator<T> {
  private final Iterator<? extends T> batches;
  private final Consumer<T> close;
  private @Nullable T current;

  /** The last batch is left to its task, since rows may still point into it. */
  public OneAtATime(Iterator<? extends T> batches, Consumer<T> close) {
    this.close = close;
    this.batches = batches;
  }

  @Override
  public boolean hasNext() {
    return batches.hasNext();
  }

  @Override
  public T next() {
    if (current != null && hasNext()) {
      close.accept(current);
    }
    current = batches.next();
    return current;
  }
}

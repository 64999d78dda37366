package io.weft.spark.batches;

import java.util.Iterator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.jspecify.annotations.Nullable;

/** Closes each batch when the next is taken, so that a task holds one however many it reads. */
public final class OneAtATime implements Iterator<VectorSchemaRoot> {
  private final Iterator<? extends VectorSchemaRoot> batches;
  private @Nullable VectorSchemaRoot current;

  /** The last batch is left to the end of its scope, since rows may still point into it. */
  public OneAtATime(Iterator<? extends VectorSchemaRoot> batches) {
    this.batches = batches;
  }

  @Override
  public boolean hasNext() {
    return batches.hasNext();
  }

  @Override
  public VectorSchemaRoot next() {
    if (current != null && hasNext()) {
      current.close();
    }
    current = batches.next();
    return current;
  }
}

package io.weft.spark.shuffle.format;

import io.weft.fabric.FabricException;

/**
 * The map output has left the heap. What was just copied is void; the rest must come another way.
 */
public final class OutputMovedException extends FabricException {
  private static final long serialVersionUID = 1L;

  OutputMovedException() {
    super("the map output has left the heap");
  }
}

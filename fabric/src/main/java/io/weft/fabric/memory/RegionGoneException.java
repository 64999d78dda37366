package io.weft.fabric.memory;

import io.weft.fabric.FabricException;

/** The region was retired, or its owner has left. */
public final class RegionGoneException extends FabricException {
  private static final long serialVersionUID = 1L;

  public RegionGoneException(String message) {
    super(message);
  }
}

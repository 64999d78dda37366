package io.weft.spark.columns;

import io.weft.fabric.FabricException;

/** Map output failed a check on its way from a file or a peer. */
public final class DamagedOutputException extends FabricException {
  private static final long serialVersionUID = 1L;

  public DamagedOutputException(String what) {
    super("map output is damaged: " + what);
  }
}

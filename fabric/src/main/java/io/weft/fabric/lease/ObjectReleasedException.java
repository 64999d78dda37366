package io.weft.fabric.lease;

import io.weft.fabric.FabricException;

/** The object's owner is alive, but no longer offers it. */
public final class ObjectReleasedException extends FabricException {
  private static final long serialVersionUID = 1L;

  ObjectReleasedException(ObjectId id) {
    super("rank " + id.owner() + " has released object " + id.sequence());
  }
}

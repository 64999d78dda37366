package io.weft.fabric.rank;

import io.weft.fabric.FabricException;
import org.jspecify.annotations.Nullable;

/** The rank has left the fabric, died, or stopped answering. */
public final class PeerLostException extends FabricException {
  private static final long serialVersionUID = 1L;

  public PeerLostException(Rank rank) {
    super("rank " + rank + " has left the fabric");
  }

  public PeerLostException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}

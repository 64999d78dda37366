package io.weft.fabric.rank;

import io.weft.fabric.FabricException;
import java.util.Map;

/** The rank is alive, but none of this process's transports reaches it. */
public final class NoRouteException extends FabricException {
  private static final long serialVersionUID = 1L;

  NoRouteException(Rank rank, Map<String, String> refusals) {
    super("no transport reaches rank " + rank + ": " + refusals);
  }
}

package io.weft.fabric.rank;

import java.io.Serializable;
import java.util.List;

/**
 * What has gone from the directory since some version of it.
 *
 * @param version the directory's now
 * @param departed the ranks that have left
 * @param shrunk the members that have retired a region
 */
public record Changes(long version, List<Rank> departed, List<Rank> shrunk)
    implements Serializable {
  /** Asks for the version alone. */
  public static final long FROM_NOW = Long.MAX_VALUE;
}

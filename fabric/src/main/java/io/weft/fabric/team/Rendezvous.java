package io.weft.fabric.team;

import io.weft.fabric.rank.Rank;
import java.io.Serializable;
import java.util.Map;

/** Where the members of one team find each other. */
@FunctionalInterface
public interface Rendezvous {
  /** A member's process, and its control region there. */
  record Seat(Rank rank, int controlRegionId) implements Serializable {}

  /** Takes this member's seat, if it has not yet, and returns those taken so far, by member. */
  Map<Integer, Seat> announce(Seat own);
}

package io.weft.fabric.rank;

import java.util.Collection;
import java.util.List;

/**
 * Who is in the fabric and what they export. Ranks come and go at any time, and nothing waits for a
 * full house. Methods throw {@link io.weft.fabric.FabricException} if the directory is out of
 * reach.
 */
public interface Directory {
  /** Joins, or replaces the rank's entry. Every later {@link #find} sees it. */
  void publish(Member member);

  /** Removes the rank for good. */
  void leave(Rank rank);

  /** The entries of those of {@code ranks} that are members. */
  List<Member> find(Collection<Rank> ranks);

  /** Lets a rank drop what is gone without asking after each of its peers. */
  Changes changesSince(long version);
}
